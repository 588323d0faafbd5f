/* The tuned kernels on NEON, which every 64-bit Arm processor has. */
#include <arm_neon.h>

#define LANES 4
#include "tensor/kernels/vector.h"

INLINE Vector load_some(const float *from, int count) {
    if (count >= LANES)
        return load(from);
    const float32x2_t zeros = vdup_n_f32(0);
    if (count == 1)
        return vcombine_f32(vld1_lane_f32(from, zeros, 0), zeros);
    return vcombine_f32(vld1_f32(from), count == 3 ? vld1_lane_f32(from + 2, zeros, 0) : zeros);
}

INLINE void store_some(float *to, Vector x, int count) {
    if (count & 4)
        store(to, x);
    if (count & 2)
        vst1_f32(to, vget_low_f32(x));
    if (count & 1)
        to[count - 1] = count == 3 ? x[2] : x[0];
}

INLINE Vector at_most(Vector x, float limit) { return vminq_f32(x, splat(limit)); }
INLINE Vector at_least(Vector x, float limit) { return vmaxq_f32(x, splat(limit)); }
INLINE Vector square_root(Vector x) { return vsqrtq_f32(x); }
INLINE float sum_lanes(Vector x) { return vaddvq_f32(x); }

#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#define BLOCK_VECTORS 4 /* 24 sums in 32 registers */
#define KERNELS kernels_neon
#define KERNELS_NAME "neon"
#include "tensor/kernels/tuned.h"
