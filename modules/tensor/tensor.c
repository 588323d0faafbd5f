#include "tensor/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/scope.h"
#include "tensor/autograd.h"

enum { STORAGE_HEADER = 64 }; /* keeps the elements aligned */

const char *const dtype_names[DTYPE_COUNT + 1] = {"bool", "int64", "float32", "float64", NULL};

int64_t shape_count(const Shape *shape) {
    int64_t count = 1;
    for (int i = 0; i < shape->rank; i++)
        count *= shape->size[i];
    return count;
}

bool shape_equal(const Shape *a, const Shape *b) {
    return a->rank == b->rank && memcmp(a->size, b->size, (size_t)a->rank * sizeof *a->size) == 0;
}

bool shape_broadcast(Shape *result, const Shape *a, const Shape *b) {
    Shape shape = {.rank = (int)larger(a->rank, b->rank)};
    for (int back = 1; back <= shape.rank; back++) {
        int64_t left = back <= a->rank ? a->size[a->rank - back] : 1;
        int64_t right = back <= b->rank ? b->size[b->rank - back] : 1;
        if (left != right && left != 1 && right != 1)
            return fail("shapes %s and %s do not broadcast", SHAPE_TEXT(*a), SHAPE_TEXT(*b));
        shape.size[shape.rank - back] = left == 1 ? right : left;
    }
    *result = shape;
    return true;
}

Shape shape_without(Shape shape, int dimension) {
    shape.rank--;
    for (int i = dimension; i < shape.rank; i++)
        shape.size[i] = shape.size[i + 1];
    return shape;
}

Shape shape_with_size(Shape shape, int dimension, int64_t size) {
    shape.size[dimension] = size;
    return shape;
}

ShapeText shape_format(const Shape *shape) {
    ShapeText result = {"["};
    size_t used = 1;
    for (int i = 0; i < shape->rank; i++)
        used += snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64, i ? ", " : "", shape->size[i]);
    result.text[used] = ']';
    return result;
}

bool shape_check(const Shape *shape) {
    double count = 1; /* an empty dimension counts as 1, so that no stride can overflow either */
    for (int i = 0; i < shape->rank; i++) {
        if (shape->size[i] < 0)
            return fail("sizes must not be negative, got %s", SHAPE_TEXT(*shape));
        count *= (double)larger(1, shape->size[i]);
    }
    return count <= (double)MAX_ELEMENTS ||
           fail("shape %s is too large: a tensor holds at most 2^31 elements", SHAPE_TEXT(*shape));
}

void tensor_set_packed_shape(Tensor *tensor, Shape shape) {
    tensor->shape = shape;
    int64_t stride = 1;
    for (int i = shape.rank - 1; i >= 0; i--) {
        tensor->stride[i] = stride;
        stride *= shape.size[i];
    }
}

static Tensor *new_header(void) {
    Tensor *tensor = memory_allocate_zeros(1, sizeof *tensor);
    if (tensor)
        tensor->references = 1;
    return scope_adopt(tensor, tensor_release);
}

Tensor *tensor_empty(DType dtype, Shape shape) {
    Tensor *tensor = shape_check(&shape) ? new_header() : NULL;
    if (!tensor)
        return NULL;
    tensor->storage = memory_allocate(STORAGE_HEADER + shape_count(&shape) * dtype_size(dtype), 1);
    if (!tensor->storage)
        return NULL;
    atomic_init(&tensor->storage->references, 1);
    atomic_init(&tensor->storage->version, 0);
    tensor->data = (char *)tensor->storage + STORAGE_HEADER;
    tensor->dtype = dtype;
    tensor_set_packed_shape(tensor, shape);
    return tensor;
}

Tensor *tensor_zeros(DType dtype, Shape shape) {
    Tensor *tensor = tensor_empty(dtype, shape);
    if (tensor)
        memset(tensor->data, 0, (size_t)(tensor_count(tensor) * dtype_size(dtype)));
    return tensor;
}

Tensor *tensor_full(DType dtype, Shape shape, double value) {
    Tensor *tensor = tensor_empty(dtype, shape);
    for (int64_t i = 0, count = tensor ? tensor_count(tensor) : 0; i < count; i++)
        element_set(offset_by(tensor->data, dtype, i), dtype, value);
    return tensor;
}

Tensor *tensor_from(DType dtype, Shape shape, const void *data) {
    Tensor *tensor = tensor_empty(dtype, shape);
    if (tensor && tensor_count(tensor) > 0)
        memcpy(tensor->data, data, (size_t)(tensor_count(tensor) * dtype_size(dtype)));
    return tensor;
}

Tensor *tensor_detach(Tensor *tensor) {
    Tensor *alias = tensor ? new_header() : NULL;
    if (!alias)
        return NULL;
    alias->data = tensor->data;
    alias->dtype = tensor->dtype;
    alias->shape = tensor->shape;
    memcpy(alias->stride, tensor->stride, sizeof alias->stride);
    alias->storage = tensor->storage;
    atomic_fetch_add(&alias->storage->references, 1);
    return alias;
}

Tensor *tensor_keep(Tensor *tensor) {
    if (tensor)
        tensor->references++;
    return tensor;
}

/* A tape can be millions of operations long, so what a tensor holds is queued rather than freed by recursion. */
void tensor_release(void *tensor) {
    static _Thread_local Tensor *queue;
    static _Thread_local bool draining;
    Tensor *dead = tensor;
    if (!dead || --dead->references > 0)
        return;
    dead->next = queue;
    queue = dead;
    if (draining)
        return;
    draining = true;
    while (queue) {
        dead = queue;
        queue = dead->next;
        node_free(dead->node);
        tensor_release(dead->grad);
        if (dead->storage && atomic_fetch_sub(&dead->storage->references, 1) == 1)
            memory_free(dead->storage);
        memory_free(dead);
    }
    draining = false;
}

void tensor_assign(Tensor **slot, Tensor *tensor) {
    Tensor *before = *slot;
    *slot = tensor_keep(tensor);
    tensor_release(before);
}

bool tensor_is_contiguous(const Tensor *tensor) {
    int64_t expected = 1;
    for (int i = tensor->shape.rank - 1; i >= 0; i--) {
        if (tensor->shape.size[i] != 1 && tensor->stride[i] != expected)
            return tensor_count(tensor) == 0;
        expected *= tensor->shape.size[i];
    }
    return true;
}

bool tensor_repeats(const Tensor *tensor) {
    for (int i = 0; i < tensor->shape.rank; i++)
        if (tensor->shape.size[i] > 1 && tensor->stride[i] == 0)
            return tensor_count(tensor) > 0;
    return false;
}

void tensor_mark_written(Tensor *tensor) {
    /* Not an atomic increment: any change will do, and tabular agents write one element at a time. */
    atomic_uint *version = &tensor->storage->version;
    atomic_store_explicit(version, atomic_load_explicit(version, memory_order_relaxed) + 1, memory_order_relaxed);
}

bool tensor_check_shape(const Tensor *tensor, const char *name, Shape expected) {
    return tensor && (shape_equal(&tensor->shape, &expected) ||
                      fail("%s must have shape %s, got %s", name, SHAPE_TEXT(expected), SHAPE_TEXT(tensor->shape)));
}

bool tensor_check_real(const Tensor *tensor, const char *name) {
    return tensor && (dtype_is_real(tensor->dtype) ||
                      fail("%s must be float32 or float64, got %s", name, dtype_names[tensor->dtype]));
}

double element_get(const void *element, DType dtype) {
    switch (dtype) {
    case BOOL:
        return *(const bool *)element;
    case INT64:
        return (double)*(const int64_t *)element;
    case FLOAT32:
        return *(const float *)element;
    default:
        return *(const double *)element;
    }
}

void element_set(void *element, DType dtype, double value) {
    switch (dtype) {
    case BOOL:
        *(bool *)element = value != 0;
        break;
    case INT64:
        *(int64_t *)element = real_to_integer(value);
        break;
    case FLOAT32:
        *(float *)element = (float)value;
        break;
    default:
        *(double *)element = value;
    }
}
