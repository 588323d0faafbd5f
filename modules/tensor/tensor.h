/* Tensors: strided views on shared, reference-counted storage.
 *
 * Conventions of every function on tensors, in every module:
 * - The result belongs to the current scope (core/scope.h). `tensor_keep` makes it last longer.
 * - Failure is NULL with the reason recorded, and a NULL argument gives a NULL result, so calls nest unchecked.
 * - Dimensions count from 0. Indices stored in tensors count from 1, as Lua sees them. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/failure.h"

enum { MAX_RANK = 8 };
#define MAX_ELEMENTS ((int64_t)1 << 31)

/* In order of promotion. */
typedef enum { BOOL, INT64, FLOAT32, FLOAT64, DTYPE_COUNT } DType;
extern const char *const dtype_names[DTYPE_COUNT + 1];

static inline bool dtype_is_real(DType dtype) { return dtype >= FLOAT32; }
static inline int64_t dtype_size(DType dtype) { return dtype == BOOL ? 1 : dtype == FLOAT32 ? 4 : 8; }

typedef struct {
    int rank;
    int64_t size[MAX_RANK];
} Shape;

#define SHAPE(...) ((Shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define SCALAR_SHAPE ((Shape){0})

int64_t shape_count(const Shape *shape);
bool shape_check(const Shape *shape); /* that a tensor may have it */
bool shape_equal(const Shape *a, const Shape *b);
bool shape_broadcast(Shape *result, const Shape *a, const Shape *b);
Shape shape_without(Shape shape, int dimension);
Shape shape_with_size(Shape shape, int dimension, int64_t size);

/* "[2, 3]", good until the end of the statement. */
typedef struct {
    char text[24 * MAX_RANK];
} ShapeText;
ShapeText shape_format(const Shape *shape);
#define SHAPE_TEXT(shape) (shape_format(&(shape)).text)

typedef struct {
    atomic_int references; /* workers may share storage */
    atomic_uint version;   /* counts writes, so that a backward pass can tell when its inputs have changed */
} Storage;

typedef struct Node Node;
typedef struct Tensor Tensor;
struct Tensor {
    void *data;
    DType dtype;
    Shape shape;
    int64_t stride[MAX_RANK]; /* in elements; never negative */
    Storage *storage;
    int references;
    bool requires_grad;
    Node *node;   /* the operation that made it; NULL for a leaf */
    Tensor *grad; /* of a leaf */
    Tensor *next; /* while it waits to be freed */
};

Tensor *tensor_empty(DType dtype, Shape shape);
Tensor *tensor_zeros(DType dtype, Shape shape);
Tensor *tensor_full(DType dtype, Shape shape, double value);
Tensor *tensor_from(DType dtype, Shape shape, const void *data); /* copies */

/* The same elements, outside the tape. */
Tensor *tensor_detach(Tensor *tensor);

Tensor *tensor_keep(Tensor *tensor);
void tensor_release(void *tensor);

/* Keeps `tensor` in `slot`, and releases what was there. */
void tensor_assign(Tensor **slot, Tensor *tensor);

static inline int64_t tensor_count(const Tensor *tensor) { return shape_count(&tensor->shape); }
static inline int64_t tensor_last_size(const Tensor *tensor) {
    return tensor->shape.rank ? tensor->shape.size[tensor->shape.rank - 1] : 1;
}

/* `count` elements of `dtype` past `data`. */
static inline void *offset_by(const void *data, DType dtype, int64_t count) {
    return (char *)data + count * dtype_size(dtype);
}

bool tensor_is_contiguous(const Tensor *tensor);

/* Gives a header `shape` with row-major strides. */
void tensor_set_packed_shape(Tensor *tensor, Shape shape);

/* Whether several of its elements are one place in memory, as after `expand`. */
bool tensor_repeats(const Tensor *tensor);

void tensor_mark_written(Tensor *tensor);

/* Fail with a reason that calls the tensor `name`. */
bool tensor_check_shape(const Tensor *tensor, const char *name, Shape expected);
bool tensor_check_real(const Tensor *tensor, const char *name);

/* Converts, saturating: C leaves the plain cast undefined outside the range. */
static inline int64_t real_to_integer(double x) {
    return x >= 0x1p63 ? INT64_MAX : x >= -0x1p63 ? (int64_t)x : x < 0 ? INT64_MIN : 0;
}

double element_get(const void *element, DType dtype);
void element_set(void *element, DType dtype, double value);
