/* The tuned kernels on AVX2 with FMA. The Makefile enables those instructions for this file alone. */
#include <immintrin.h>

#define LANES 8
#include "tensor/kernels/vector.h"

INLINE __m256i first_lanes(int count) { return (__m256i)((Integers){0, 1, 2, 3, 4, 5, 6, 7} < count); }

INLINE Vector load_some(const float *from, int count) { return _mm256_maskload_ps(from, first_lanes(count)); }

/* A masked store takes some 40 micro-operations on AMD's cores. */
INLINE void store_some(float *to, Vector x, int count) {
    __m128 part = _mm256_castps256_ps128(x);
    if (count & 8) {
        store(to, x);
        return;
    }
    if (count & 4) {
        _mm_storeu_ps(to, part);
        part = _mm256_extractf128_ps(x, 1);
        to += 4;
    }
    if (count & 2) {
        memcpy(to, &part, 2 * sizeof *to);
        part = _mm_movehl_ps(part, part);
        to += 2;
    }
    if (count & 1)
        *to = part[0];
}

INLINE Vector at_most(Vector x, float limit) { return _mm256_min_ps(splat(limit), x); }
INLINE Vector at_least(Vector x, float limit) { return _mm256_max_ps(splat(limit), x); }
INLINE Vector square_root(Vector x) { return _mm256_sqrt_ps(x); }

INLINE float sum_lanes(Vector x) {
    __m128 four = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    __m128 two = four + _mm_movehl_ps(four, four);
    return two[0] + two[1];
}

#define ZIP_LOW 0, 8, 1, 9, 2, 10, 3, 11
#define ZIP_HIGH 4, 12, 5, 13, 6, 14, 7, 15
#define BLOCK_VECTORS 2 /* 12 sums in 16 registers */
#define KERNELS kernels_avx2
#define KERNELS_NAME "avx2"
#include "tensor/kernels/tuned.h"
