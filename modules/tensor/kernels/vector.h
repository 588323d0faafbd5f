/* A vector of LANES floats in the compiler's own notation. The file of each instruction set defines LANES, includes
 * this, supplies the few operations that have no such notation, and then includes tuned.h. ZIP_LOW and ZIP_HIGH are the
 * lanes that interleave the lower, and the upper, halves of two vectors. */
#pragma once

#include <string.h>

#include "tensor/kernels/kernels.h"

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Integers __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

INLINE Vector splat(float x) { return x - (Vector){0}; }

INLINE Vector load(const float *from) {
    Vector x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void store(float *to, Vector x) { memcpy(to, &x, sizeof x); }

/* `condition` comes from a comparison: all ones or all zeros in each lane. */
INLINE Vector choose(Integers condition, Vector then, Vector otherwise) {
    return (Vector)((condition & (Integers)then) | (~condition & (Integers)otherwise));
}

/* The first `count` lanes only; a load sets the others to 0. */
INLINE Vector load_some(const float *from, int count);
INLINE void store_some(float *to, Vector x, int count);

/* A NaN in `x` stays. */
INLINE Vector at_most(Vector x, float limit);
INLINE Vector at_least(Vector x, float limit);

INLINE Vector square_root(Vector x);
INLINE float sum_lanes(Vector x);
