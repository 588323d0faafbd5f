/* The tuned kernels on 128-bit vectors, which every compiler target has or emulates. */
#include <math.h>

#define LANES 4
#include "tensor/kernels/vector.h"

INLINE Vector load_some(const float *from, int count) {
    return (Vector){from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, count > 3 ? from[3] : 0};
}

INLINE void store_some(float *to, Vector x, int count) {
    for (int i = 0; i < count; i++)
        to[i] = x[i];
}

INLINE Vector at_most(Vector x, float limit) { return choose(x > limit, splat(limit), x); }
INLINE Vector at_least(Vector x, float limit) { return choose(x < limit, splat(limit), x); }
INLINE Vector square_root(Vector x) { return (Vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
INLINE float sum_lanes(Vector x) { return (x[0] + x[2]) + (x[1] + x[3]); }

#define ZIP_LOW 0, 4, 1, 5
#define ZIP_HIGH 2, 6, 3, 7
#define BLOCK_VECTORS 2
#define KERNELS kernels_portable
#define KERNELS_NAME "portable"
#include "tensor/kernels/tuned.h"
