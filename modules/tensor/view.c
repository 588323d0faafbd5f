/* Other ways to look at the same storage. */
#include <inttypes.h>

#include "tensor/autograd.h"
#include "tensor/operations.h"

static bool reshape_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_reshape(gradient, node->inputs[0]->shape);
    return true;
}

static bool resolve_free_size(Shape *shape, int64_t count) {
    for (int i = 0; i < shape->rank; i++) {
        if (shape->size[i] != -1)
            continue;
        shape->size[i] = 1;
        if (!shape_check(shape) || shape_count(shape) == 0)
            return false;
        shape->size[i] = count / shape_count(shape);
    }
    return shape_check(shape) && shape_count(shape) == count;
}

Tensor *tensor_reshape(Tensor *tensor, Shape shape) {
    if (!tensor)
        return NULL;
    Shape resolved = shape;
    if (!resolve_free_size(&resolved, tensor_count(tensor)))
        return fail_null("cannot view shape %s as %s", SHAPE_TEXT(tensor->shape), SHAPE_TEXT(shape));
    Tensor *view = tensor_detach(tensor_packed(tensor, tensor->dtype));
    if (view)
        tensor_set_packed_shape(view, resolved);
    return autograd_record(view, &(Operation){"reshape", reshape_backward, INPUTS(tensor)});
}

static bool transpose_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_transpose(gradient, (int)node->operation.integers[0], (int)node->operation.integers[1]);
    return true;
}

Tensor *tensor_transpose(Tensor *tensor, int first, int second) {
    Tensor *view = tensor_detach(tensor);
    if (!view)
        return NULL;
    view->shape.size[first] = tensor->shape.size[second];
    view->shape.size[second] = tensor->shape.size[first];
    view->stride[first] = tensor->stride[second];
    view->stride[second] = tensor->stride[first];
    return autograd_record(view,
                           &(Operation){"transpose", transpose_backward, INPUTS(tensor), .integers = {first, second}});
}

/* For `narrow` and `select` alike: integers are the dimension, the start and the length. */
static bool slice_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    const int64_t *slice = node->operation.integers;
    gradients[0] = tensor_zeros(gradient->dtype, node->inputs[0]->shape);
    Tensor *part = tensor_narrow(gradients[0], (int)slice[0], slice[1], slice[2]);
    return part && tensor_copy(part, tensor_reshape(gradient, part->shape));
}

static Tensor *slice(Tensor *tensor, int dimension, int64_t start, int64_t length, bool drop) {
    Tensor *view = tensor_detach(tensor);
    if (!view)
        return NULL;
    if (start < 0 || length < 0 || length > tensor->shape.size[dimension] - start)
        return fail_null("%" PRId64 " elements from position %" PRId64 " do not fit in dimension %d of shape %s",
                         length, start + 1, dimension + 1, SHAPE_TEXT(tensor->shape));
    view->shape.size[dimension] = length;
    if (tensor_count(view) > 0)
        view->data = offset_by(view->data, view->dtype, start * view->stride[dimension]);
    if (drop) {
        view->shape = shape_without(view->shape, dimension);
        for (int i = dimension; i < view->shape.rank; i++)
            view->stride[i] = view->stride[i + 1];
    }
    return autograd_record(
        view, &(Operation){"narrow", slice_backward, INPUTS(tensor), .integers = {dimension, start, length}});
}

Tensor *tensor_narrow(Tensor *tensor, int dimension, int64_t start, int64_t length) {
    return slice(tensor, dimension, start, length, false);
}

Tensor *tensor_select(Tensor *tensor, int dimension, int64_t position) {
    return slice(tensor, dimension, position, 1, true);
}

Tensor *tensor_unsqueeze(Tensor *tensor, int dimension) {
    Tensor *view = tensor_detach(tensor);
    if (!view)
        return NULL;
    if (view->shape.rank == MAX_RANK)
        return fail_null("a tensor has at most %d dimensions", MAX_RANK);
    for (int i = view->shape.rank++; i > dimension; i--) {
        view->shape.size[i] = view->shape.size[i - 1];
        view->stride[i] = view->stride[i - 1];
    }
    view->shape.size[dimension] = view->stride[dimension] = 1;
    return autograd_record(view, &(Operation){"unsqueeze", reshape_backward, INPUTS(tensor)});
}

static bool expand_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_sum_to(gradient, node->inputs[0]->shape);
    return true;
}

Tensor *tensor_expand(Tensor *tensor, Shape shape) {
    Tensor *view = tensor_detach(tensor);
    if (!view)
        return NULL;
    int added = shape.rank - tensor->shape.rank;
    view->shape = shape;
    for (int i = added; i < shape.rank; i++) {
        if (i >= 0 && shape.size[i] == -1)
            view->shape.size[i] = tensor->shape.size[i - added];
        if (i < 0 || (tensor->shape.size[i - added] != view->shape.size[i] && tensor->shape.size[i - added] != 1))
            return fail_null("cannot expand shape %s to %s", SHAPE_TEXT(tensor->shape), SHAPE_TEXT(shape));
    }
    for (int i = 0; i < shape.rank; i++)
        view->stride[i] = i < added || tensor->shape.size[i - added] == 1 ? 0 : tensor->stride[i - added];
    if (!shape_check(&view->shape))
        return NULL;
    return autograd_record(view, &(Operation){"expand", expand_backward, INPUTS(tensor)});
}
