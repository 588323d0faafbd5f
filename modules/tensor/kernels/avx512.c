/* The tuned kernels on AVX-512. The Makefile enables those instructions for this file alone. */
#include <immintrin.h>

#define LANES 16
#include "tensor/kernels/vector.h"

INLINE __mmask16 first_lanes(int count) { return (__mmask16)((1U << count) - 1); }

INLINE Vector load_some(const float *from, int count) { return _mm512_maskz_loadu_ps(first_lanes(count), from); }
INLINE void store_some(float *to, Vector x, int count) { _mm512_mask_storeu_ps(to, first_lanes(count), x); }
INLINE Vector at_most(Vector x, float limit) { return _mm512_min_ps(splat(limit), x); }
INLINE Vector at_least(Vector x, float limit) { return _mm512_max_ps(splat(limit), x); }
INLINE Vector square_root(Vector x) { return _mm512_sqrt_ps(x); }
INLINE float sum_lanes(Vector x) { return _mm512_reduce_add_ps(x); }

#define ZIP_LOW 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define ZIP_HIGH 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define BLOCK_VECTORS 4 /* 24 sums in 32 registers */
#define KERNELS kernels_avx512
#define KERNELS_NAME "avx512"
#include "tensor/kernels/tuned.h"
