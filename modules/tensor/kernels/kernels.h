/* The innermost loops, in one set for each instruction set, and a plain set to test them against. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    ACTIVATION_NONE,
    ACTIVATION_TANH,
    ACTIVATION_RELU,
    ACTIVATION_LEAKY_RELU,
    ACTIVATION_SQUARED_RELU,
    ACTIVATION_SIGMOID,
} ActivationKind;

typedef struct {
    ActivationKind kind;
    float negative_slope; /* of the leaky ReLU; not negative, so that the output tells the side */
} Activation;

/* Element (i, j) is at data[i * row_step + j * column_step]. */
typedef struct {
    const void *data;
    int64_t row_step, column_step;
} Matrix;

/* out[rows, columns] = left[rows, depth] · right[depth, columns], and what is fused with it. */
typedef struct {
    void *out;
    int64_t out_step, rows, columns, depth;
    Matrix left, right;
    bool accumulate;       /* adds to `out`, whose rows may then overlap unless BLAS computes it */
    const void *bias;      /* [columns], added to each row; not together with `accumulate` */
    Activation activation; /* applied last */
    const void *outputs; /* if set, multiplies by the activation's slope at these outputs instead; laid out as `out` */
    const void *ahead;   /* if set, rows × columns elements that are needed soon, to fetch into the cache meanwhile */
} Product;

typedef void Elementwise(void *out, const void *in, int64_t count); /* `out` may be `in` */

typedef struct {
    const char *name;
    int lanes; /* elements in a vector */

    /* Needs right.column_step == 1, or else left.column_step == right.row_step == 1. */
    void (*product)(const Product *product);

    /* The last step of `product` alone, for one that BLAS has computed. */
    void (*finish)(const Product *product);

    /* out[columns, rows] from in[rows, columns] */
    void (*transpose)(void *out, const void *in, int64_t rows, int64_t columns);

    /* sums[columns] += each row of in[rows, columns] */
    void (*add_rows)(void *sums, const void *in, int64_t rows, int64_t columns);

    /* Turns each column of logits[rows, columns] into its softmax, which is all 0 if the column is all minus infinity.
     * `log_sums`, unless NULL, gets what must be taken from each column to make it the logarithm of that. */
    void (*softmax)(void *logits, void *log_sums, int64_t rows, int64_t columns);

    /* Turns the gradient of those chances into that of the logits. */
    void (*softmax_back)(void *gradient, const void *chances, int64_t rows, int64_t columns);

    Elementwise *tanh, *sigmoid, *exp, *log;
    Elementwise *ndtr; /* the standard normal distribution function */
    Elementwise *gate; /* a quicker sigmoid, whose error is small beside 1 but not beside a value near 0 */
} Kernels;

extern const Kernels kernels_plain_float32, kernels_plain_float64, kernels_portable;
extern const Kernels kernels_avx2, kernels_avx512, kernels_neon;

/* The float32 set in use: the fastest that this processor runs, unless another was chosen. */
const Kernels *kernels_float32(void);

/* The float32 sets that this processor runs, fastest first; returns their number. */
enum { MAX_KERNEL_SETS = 4 };
int kernels_supported(const Kernels *sets[MAX_KERNEL_SETS]);
void kernels_choose(const Kernels *set);
