/* Operations on tensors; tensor.h has the conventions. They are differentiable unless said otherwise. */
#pragma once

#include "tensor/kernels/kernels.h"
#include "tensor/tensor.h"
#include "tensor/unary.h"

static inline const Kernels *kernels_for(DType dtype) {
    return dtype == FLOAT32 ? kernels_float32() : &kernels_plain_float64;
}

/* copy.c */

Tensor *tensor_clone(Tensor *tensor);
Tensor *tensor_to(Tensor *tensor, DType dtype); /* the tensor itself if it has that dtype */

/* Its elements in `dtype` and row-major order, for reading: the tensor itself if it is so, else an untracked copy. */
Tensor *tensor_packed(Tensor *tensor, DType dtype);

/* Writes `source`, broadcast and converted, into `target`. The two may overlap. Not differentiable. */
bool tensor_copy(Tensor *target, Tensor *source);
Tensor *tensor_concatenate(Tensor *const parts[], int count, int dimension);

/* view.c: the results share storage with the argument */

Tensor *tensor_reshape(Tensor *tensor, Shape shape); /* one size may be -1; copies if not contiguous */
Tensor *tensor_transpose(Tensor *tensor, int first, int second);
Tensor *tensor_narrow(Tensor *tensor, int dimension, int64_t start, int64_t length);
Tensor *tensor_select(Tensor *tensor, int dimension, int64_t position);
Tensor *tensor_unsqueeze(Tensor *tensor, int dimension);
Tensor *tensor_expand(Tensor *tensor, Shape shape);

/* unary.c */

Tensor *tensor_unary(Unary which, Tensor *tensor);

/* binary.c */

/* clang-format off */
typedef enum {
    ADD, SUBTRACT, MULTIPLY, MINIMUM, MAXIMUM, REMAINDER, FLOOR_DIVIDE,
    DIVIDE, POWER,                                                /* real results from here on */
    EQUAL, NOT_EQUAL, LESS, LESS_EQUAL, GREATER, GREATER_EQUAL,   /* bool results from here on */
    LOGICAL_AND, LOGICAL_OR,
} Binary;
/* clang-format on */

DType tensor_common_dtype(const Tensor *a, const Tensor *b);
Tensor *tensor_binary(Binary operation, Tensor *left, Tensor *right);
Tensor *tensor_where(Tensor *condition, Tensor *then, Tensor *otherwise);
Tensor *tensor_clamp(Tensor *tensor, double low, double high);

static inline Tensor *tensor_add(Tensor *a, Tensor *b) { return tensor_binary(ADD, a, b); }
static inline Tensor *tensor_multiply(Tensor *a, Tensor *b) { return tensor_binary(MULTIPLY, a, b); }
static inline Tensor *tensor_divide(Tensor *a, Tensor *b) { return tensor_binary(DIVIDE, a, b); }

/* A number in the dtype of `like`. */
static inline Tensor *tensor_scalar_like(const Tensor *like, double value) {
    return like ? tensor_full(like->dtype, SCALAR_SHAPE, value) : NULL;
}

static inline Tensor *tensor_scale(Tensor *tensor, double factor) {
    return tensor_multiply(tensor, tensor_scalar_like(tensor, factor));
}

/* reduce.c: a reduced dimension stays, with size 1 */

/* Sums over the dimensions along which `shape` would be broadcast. Reals are added in float64. */
Tensor *tensor_sum_to(Tensor *tensor, Shape shape);

/* Where the largest or smallest is; the first of equals, and a NaN before all. Not differentiable. */
Tensor *tensor_find_extreme(Tensor *tensor, int dimension, bool largest);
Tensor *tensor_cumulative_sum(Tensor *tensor, int dimension, bool backwards);

/* The stable order of each row along the last dimension, with NaN as the largest. Not differentiable. */
Tensor *tensor_sorting_order(Tensor *tensor, bool descending);

/* index.c */

/* Packed int64, if every element is a whole number from `low` to `high`. */
Tensor *tensor_as_indices(Tensor *tensor, const char *name, int64_t low, int64_t high);
Tensor *tensor_gather(Tensor *tensor, int dimension, Tensor *index);
Tensor *tensor_scatter(Tensor *tensor, int dimension, Tensor *index, Tensor *source, bool add);
Tensor *tensor_index_select(Tensor *tensor, int dimension, Tensor *index);
Tensor *tensor_index_add(Tensor *tensor, int dimension, Tensor *index, Tensor *source);
Tensor *tensor_nonzero(Tensor *tensor); /* positions in a vector */

/* matmul.c */

/* As PyTorch's: a vector counts as one row or column, and the dimensions before the last two broadcast. */
Tensor *tensor_matmul(Tensor *left, Tensor *right);

/* softmax.c */

/* Where all along the dimension are minus infinity, the softmax is 0. */
Tensor *tensor_softmax(Tensor *tensor, int dimension, bool logarithm);
