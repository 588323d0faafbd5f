/* Reading and writing by a tensor of indices. */
#include <inttypes.h>
#include <string.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/lanes.h"
#include "tensor/operations.h"

VECTORISED static bool all_within(const int64_t *values, int64_t count, int64_t low, int64_t high) {
    int64_t outside = 0;
    for (int64_t i = 0; i < count; i++)
        outside |= (values[i] < low) | (values[i] > high);
    return !outside;
}

Tensor *tensor_as_indices(Tensor *tensor, const char *name, int64_t low, int64_t high) {
    Tensor *indices = tensor_packed(tensor, INT64);
    if (!indices)
        return NULL;
    if (tensor->dtype == BOOL)
        return fail_null("%s must hold numbers, got bool", name);
    const int64_t *values = indices->data, count = tensor_count(indices);
    if (tensor->dtype == INT64 && all_within(values, count, low, high))
        return indices;
    Tensor *given = tensor_packed(tensor, FLOAT64);
    for (int64_t i = 0; given && i < count; i++) {
        double value = ((const double *)given->data)[i];
        if (values[i] < low || values[i] > high || (double)values[i] != value)
            return fail_null("%s must be whole numbers from %" PRId64 " to %" PRId64 ", got %.15g at position %" PRId64,
                             name, low, high, value, i + 1);
    }
    return given ? indices : NULL;
}

static inline void copy_element(void *to, const void *from, DType dtype) {
    if (dtype == BOOL)
        memcpy(to, from, 1);
    else if (dtype == FLOAT32)
        memcpy(to, from, 4);
    else
        memcpy(to, from, 8);
}

static inline void add_elements(void *to, const void *from, DType dtype, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (dtype == FLOAT32)
            ((float *)to)[i] += ((const float *)from)[i];
        else if (dtype == FLOAT64)
            ((double *)to)[i] += ((const double *)from)[i];
        else if (dtype == INT64)
            ((int64_t *)to)[i] += ((const int64_t *)from)[i];
        else
            ((bool *)to)[i] |= ((const bool *)from)[i];
    }
}

typedef enum { READ, WRITE, ACCUMULATE } Transfer;

static inline void transfer(Transfer way, void *indexed, void *listed, DType dtype) {
    if (way == READ)
        copy_element(listed, indexed, dtype);
    else if (way == WRITE)
        copy_element(indexed, listed, dtype);
    else
        add_elements(indexed, listed, dtype, 1);
}

/* listed[o, i, n] pairs with indexed[o, index[o, i, n], n]. All three are packed. */
static inline void transfer_elements(Transfer way, Tensor *indexed, Tensor *listed, int dimension,
                                     const Tensor *index) {
    const DType dtype = indexed->dtype;
    const Lanes lanes = lanes_along(&listed->shape, dimension);
    const int64_t *positions = index->data, length = indexed->shape.size[dimension];
    void *indexed_data = indexed->data, *listed_data = listed->data;
    for (int64_t outer = 0, at = 0; outer < lanes.outer; outer++)
        for (int64_t i = 0; i < lanes.length; i++)
            for (int64_t inner = 0; inner < lanes.inner; inner++, at++)
                transfer(way,
                         offset_by(indexed_data, dtype, (outer * length + positions[at] - 1) * lanes.inner + inner),
                         offset_by(listed_data, dtype, at), dtype);
}

/* listed[o, i, :] is added to indexed[o, index[i], :]. All three are packed. */
static void add_slices(Tensor *indexed, Tensor *listed, int dimension, const Tensor *index) {
    const DType dtype = indexed->dtype;
    const Lanes lanes = lanes_along(&indexed->shape, dimension);
    const int64_t *positions = index->data, count = tensor_count(index);
    void *indexed_data = indexed->data, *listed_data = listed->data;
    for (int64_t outer = 0; outer < lanes.outer; outer++)
        for (int64_t i = 0; i < count; i++)
            add_elements(offset_by(indexed_data, dtype, (outer * lanes.length + positions[i] - 1) * lanes.inner),
                         offset_by(listed_data, dtype, (outer * count + i) * lanes.inner), dtype, lanes.inner);
}

static Tensor *element_indices(const Tensor *tensor, int dimension, Tensor *index) {
    if (!tensor || !index)
        return NULL;
    Shape others = shape_with_size(index->shape, dimension, tensor->shape.size[dimension]);
    if (!shape_equal(&others, &tensor->shape))
        return fail_null("the index must have shape %s but for dimension %d, got %s", SHAPE_TEXT(tensor->shape),
                         dimension + 1, SHAPE_TEXT(index->shape));
    return tensor_as_indices(index, "indices", 1, tensor->shape.size[dimension]);
}

static bool gather_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_scatter(tensor_zeros(gradient->dtype, node->inputs[0]->shape),
                                  (int)node->operation.integers[0], node->inputs[1], gradient, true);
    return true;
}

Tensor *tensor_gather(Tensor *tensor, int dimension, Tensor *index) {
    index = element_indices(tensor, dimension, index);
    Tensor *packed = index ? tensor_packed(tensor, tensor->dtype) : NULL;
    Tensor *result = packed ? tensor_empty(tensor->dtype, index->shape) : NULL;
    if (!result)
        return NULL;
    transfer_elements(READ, packed, result, dimension, index);
    return autograd_record(result, &(Operation){"gather", gather_backward, INPUTS(tensor, index), .reads_inputs = true,
                                                .integers = {dimension}});
}

static bool scatter_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    int dimension = (int)node->operation.integers[0];
    bool added = node->operation.integers[1];
    Tensor *index = node->inputs[1];
    gradients[0] =
        added ? gradient : tensor_scatter(gradient, dimension, index, tensor_scalar_like(gradient, 0), false);
    gradients[2] = tensor_gather(gradient, dimension, index);
    return true;
}

Tensor *tensor_scatter(Tensor *tensor, int dimension, Tensor *index, Tensor *source, bool add) {
    index = element_indices(tensor, dimension, index);
    Tensor *listed = index ? tensor_packed(tensor_expand(tensor_detach(source), index->shape), tensor->dtype) : NULL;
    Tensor *result = listed ? tensor_clone(tensor_detach(tensor)) : NULL;
    if (!result)
        return NULL;
    transfer_elements(add ? ACCUMULATE : WRITE, result, listed, dimension, index);
    return autograd_record(result, &(Operation){"scatter", scatter_backward, INPUTS(tensor, index, source),
                                                .reads_inputs = true, .integers = {dimension, add}});
}

/* Sets `listed` to the tensor's shape with that of the index in place of `dimension`. */
static Tensor *slice_indices(Shape *listed, const Tensor *tensor, int dimension, Tensor *index) {
    if (!tensor || !index)
        return NULL;
    if (tensor->shape.rank - 1 + index->shape.rank > MAX_RANK)
        return fail_null("a tensor has at most %d dimensions", MAX_RANK);
    listed->rank = 0;
    for (int i = 0; i < tensor->shape.rank; i++)
        for (int j = 0; j < (i == dimension ? index->shape.rank : 1); j++)
            listed->size[listed->rank++] = i == dimension ? index->shape.size[j] : tensor->shape.size[i];
    return tensor_as_indices(index, "indices", 1, tensor->shape.size[dimension]);
}

static bool index_select_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_index_add(tensor_zeros(gradient->dtype, node->inputs[0]->shape),
                                    (int)node->operation.integers[0], node->inputs[1], gradient);
    return true;
}

static inline void read_slices(char *to, const char *from, const int64_t *positions, int64_t count, int64_t bytes) {
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + (positions[i] - 1) * bytes, (size_t)bytes);
}

/* listed[o, i, :] = indexed[o, index[i], :]. Small sizes are spelled out so that they compile to one move. */
static void select_slices(const Tensor *indexed, Tensor *listed, int dimension, const Tensor *index) {
    const Lanes lanes = lanes_along(&indexed->shape, dimension);
    const int64_t count = tensor_count(index), bytes = lanes.inner * dtype_size(indexed->dtype);
    for (int64_t outer = 0; outer < lanes.outer; outer++) {
        char *to = (char *)listed->data + outer * count * bytes;
        const char *from = (const char *)indexed->data + outer * lanes.length * bytes;
        if (bytes == 4)
            read_slices(to, from, index->data, count, 4);
        else if (bytes == 8)
            read_slices(to, from, index->data, count, 8);
        else if (bytes == 16)
            read_slices(to, from, index->data, count, 16);
        else
            read_slices(to, from, index->data, count, bytes);
    }
}

Tensor *tensor_index_select(Tensor *tensor, int dimension, Tensor *index) {
    Shape shape;
    index = slice_indices(&shape, tensor, dimension, index);
    Tensor *packed = index ? tensor_packed(tensor, tensor->dtype) : NULL;
    Tensor *result = packed ? tensor_empty(tensor->dtype, shape) : NULL;
    if (!result)
        return NULL;
    select_slices(packed, result, dimension, index);
    return autograd_record(result, &(Operation){"index_select", index_select_backward, INPUTS(tensor, index),
                                                .reads_inputs = true, .integers = {dimension}});
}

static bool index_add_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = gradient;
    gradients[2] = tensor_index_select(gradient, (int)node->operation.integers[0], node->inputs[1]);
    return true;
}

Tensor *tensor_index_add(Tensor *tensor, int dimension, Tensor *index, Tensor *source) {
    Shape shape;
    index = slice_indices(&shape, tensor, dimension, index);
    Tensor *listed = index ? tensor_packed(tensor_expand(tensor_detach(source), shape), tensor->dtype) : NULL;
    Tensor *result = listed ? tensor_clone(tensor_detach(tensor)) : NULL;
    if (!result)
        return NULL;
    add_slices(result, listed, dimension, index);
    return autograd_record(result, &(Operation){"index_add", index_add_backward, INPUTS(tensor, index, source),
                                                .reads_inputs = true, .integers = {dimension}});
}

Tensor *tensor_nonzero(Tensor *tensor) {
    Tensor *flags = tensor_packed(tensor, BOOL);
    if (!flags)
        return NULL;
    if (flags->shape.rank != 1)
        return fail_null("expected a vector, got shape %s", SHAPE_TEXT(flags->shape));
    const bool *set = flags->data;
    int64_t count = 0, length = flags->shape.size[0];
    for (int64_t i = 0; i < length; i++)
        count += set[i];
    Tensor *result = tensor_empty(INT64, SHAPE(count));
    for (int64_t i = 0, found = 0; result && i < length; i++)
        if (set[i])
            ((int64_t *)result->data)[found++] = i + 1;
    return result;
}
