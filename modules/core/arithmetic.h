/* Integer helpers and the attributes of hot loops. */
#pragma once

#include <stdint.h>

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

#define INLINED static inline __attribute__((always_inline))

/* Also compiles a function for AVX2, chosen at load time. The results are the same, as nothing is contracted.
 * ThreadSanitizer cannot run the resolver, which is called before it starts. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif
