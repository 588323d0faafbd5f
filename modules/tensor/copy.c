/* Copying, converting and joining. */
#include <string.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/iterate.h"
#include "tensor/operations.h"

#define CONVERSIONS(name, In, as_integer) \
    UNARY_LOOP(name##_to_bool, bool, In, x != 0) \
    UNARY_LOOP(name##_to_int64, int64_t, In, as_integer) \
    UNARY_LOOP(name##_to_float32, float, In, x) \
    UNARY_LOOP(name##_to_float64, double, In, x)

CONVERSIONS(bool, uint8_t, x)
CONVERSIONS(int64, int64_t, x)
CONVERSIONS(float32, float, real_to_integer(x))
CONVERSIONS(float64, double, real_to_integer(x))

static Loop *const conversions[DTYPE_COUNT][DTYPE_COUNT] = {
    [BOOL] = {bool_to_bool, bool_to_int64, bool_to_float32, bool_to_float64},
    [INT64] = {int64_to_bool, int64_to_int64, int64_to_float32, int64_to_float64},
    [FLOAT32] = {float32_to_bool, float32_to_int64, float32_to_float32, float32_to_float64},
    [FLOAT64] = {float64_to_bool, float64_to_int64, float64_to_float32, float64_to_float64},
};

static Tensor *write(Tensor *target, Tensor *source) {
    if (!target || !source)
        return NULL;
    return iterate(conversions[source->dtype][target->dtype], NULL, &target->shape, OPERANDS(target, source));
}

static Tensor *converted(Tensor *tensor, DType dtype) { return write(tensor_empty(dtype, tensor->shape), tensor); }

static bool pass_through(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    (void)node;
    gradients[0] = gradient;
    return true;
}

static Tensor *tracked_copy(Tensor *tensor, DType dtype) {
    return autograd_record(converted(tensor, dtype), &(Operation){"clone", pass_through, INPUTS(tensor)});
}

Tensor *tensor_clone(Tensor *tensor) { return tensor ? tracked_copy(tensor, tensor->dtype) : NULL; }

Tensor *tensor_to(Tensor *tensor, DType dtype) {
    return !tensor || tensor->dtype == dtype ? tensor : tracked_copy(tensor, dtype);
}

Tensor *tensor_packed(Tensor *tensor, DType dtype) {
    return !tensor || (tensor->dtype == dtype && tensor_is_contiguous(tensor)) ? tensor : converted(tensor, dtype);
}

bool tensor_copy(Tensor *target, Tensor *source) {
    if (!target || !source)
        return false;
    Shape shape;
    if (!shape_broadcast(&shape, &target->shape, &source->shape) || !shape_equal(&shape, &target->shape))
        return fail("cannot write shape %s into shape %s", SHAPE_TEXT(source->shape), SHAPE_TEXT(target->shape));
    if (tensor_repeats(target))
        return fail("cannot write into an expanded tensor, whose elements share memory; clone() it first");
    tensor_mark_written(target);
    return write(target, source->storage == target->storage ? converted(source, source->dtype) : source) != NULL;
}

static bool concatenate_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    int dimension = (int)node->operation.integers[0];
    int64_t start = 0;
    for (int i = 0; i < node->operation.input_count; i++) {
        int64_t length = node->inputs[i]->shape.size[dimension];
        gradients[i] = tensor_narrow(gradient, dimension, start, length);
        start += length;
    }
    return true;
}

Tensor *tensor_concatenate(Tensor *const parts[], int count, int dimension) {
    Shape shape = shape_with_size(parts[0]->shape, dimension, 0);
    DType dtype = BOOL;
    for (int i = 0; i < count; i++) {
        Shape others = shape_with_size(parts[i]->shape, dimension, shape.size[dimension]);
        if (!shape_equal(&others, &shape))
            return fail_null("tensor %d has shape %s, which does not fit beside %s along dimension %d", i + 1,
                             SHAPE_TEXT(parts[i]->shape), SHAPE_TEXT(parts[0]->shape), dimension + 1);
        shape.size[dimension] += parts[i]->shape.size[dimension];
        dtype = parts[i]->dtype > dtype ? parts[i]->dtype : dtype;
    }
    Tensor *result = tensor_empty(dtype, shape), *window = tensor_detach(result);
    if (!window)
        return NULL;
    for (int i = 0; i < count && tensor_count(result) > 0; i++) {
        window->shape = parts[i]->shape;
        if (dimension == 0 && parts[i]->dtype == dtype && tensor_is_contiguous(parts[i]))
            memcpy(window->data, parts[i]->data, (size_t)(tensor_count(window) * dtype_size(dtype)));
        else
            write(window, parts[i]);
        window->data = offset_by(window->data, dtype, window->shape.size[dimension] * window->stride[dimension]);
    }
    return autograd_record(result, &(Operation){"cat", concatenate_backward, parts, count, .integers = {dimension}});
}
