/* Sums, extremes and order along a dimension. */
#include <stdlib.h>

#include "core/arithmetic.h"
#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/iterate.h"
#include "tensor/lanes.h"
#include "tensor/operations.h"

/* Eight running sums, so that an addition need not wait for the one before. */
#define SUM_LOOP(name, Type, In) \
    VECTORISED static void name(const Run *run) { \
        typedef Type Sum; \
        const Run at = *run; \
        Sum *restrict out = at.data[0], sums[8] = {0}; \
        const In *in = at.data[1]; \
        int64_t i = 0; \
        for (; at.step[0] == 0 && at.step[1] == 1 && i + 8 <= at.count; i += 8) \
            for (int lane = 0; lane < 8; lane++) \
                sums[lane] += in[i + lane]; \
        for (; i < at.count; i++) \
            out[i * at.step[0]] += in[i * at.step[1]]; \
        *out += ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7])); \
    }

SUM_LOOP(sum_bool, int64_t, uint8_t)
SUM_LOOP(sum_int64, int64_t, int64_t)
SUM_LOOP(sum_float32, double, float)
SUM_LOOP(sum_float64, double, double)

static bool sum_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_expand(gradient, node->inputs[0]->shape);
    return true;
}

Tensor *tensor_sum_to(Tensor *tensor, Shape shape) {
    static Loop *const loops[DTYPE_COUNT] = {sum_bool, sum_int64, sum_float32, sum_float64};
    if (!tensor || (tensor->dtype != BOOL && shape_equal(&tensor->shape, &shape)))
        return tensor;
    bool real = dtype_is_real(tensor->dtype);
    Tensor *sums = tensor_zeros(real ? FLOAT64 : INT64, shape);
    sums = iterate(loops[tensor->dtype], NULL, &tensor->shape, OPERANDS(sums, tensor));
    return autograd_record(real ? tensor_packed(sums, tensor->dtype) : sums,
                           &(Operation){"sum", sum_backward, INPUTS(tensor)});
}

/* Packed in the widest dtype of its kind, which loses nothing. */
static Tensor *widened(Tensor *tensor) {
    return tensor ? tensor_packed(tensor, dtype_is_real(tensor->dtype) ? FLOAT64 : INT64) : NULL;
}

static inline bool exceeds(const Tensor *wide, int64_t a, int64_t b) {
    if (wide->dtype == INT64)
        return ((const int64_t *)wide->data)[a] > ((const int64_t *)wide->data)[b];
    return ((const double *)wide->data)[a] > ((const double *)wide->data)[b];
}

static inline bool is_nan(const Tensor *wide, int64_t at) {
    return wide->dtype == FLOAT64 && __builtin_isnan(((const double *)wide->data)[at]);
}

Tensor *tensor_find_extreme(Tensor *tensor, int dimension, bool largest) {
    Tensor *wide = widened(tensor);
    Tensor *result = wide ? tensor_empty(INT64, shape_with_size(wide->shape, dimension, 1)) : NULL;
    if (!result)
        return NULL;
    Lanes lanes = lanes_along(&wide->shape, dimension);
    if (lanes.length == 0)
        return fail_null("there are no elements to choose from in shape %s", SHAPE_TEXT(wide->shape));
    int64_t *positions = result->data;
    for (int64_t outer = 0; outer < lanes.outer; outer++) {
        for (int64_t inner = 0; inner < lanes.inner; inner++) {
            int64_t first = outer * lanes.length * lanes.inner + inner, best = 0;
            for (int64_t i = 1; i < lanes.length; i++) {
                int64_t at = first + i * lanes.inner, leader = first + best * lanes.inner;
                bool wins = largest ? exceeds(wide, at, leader) : exceeds(wide, leader, at);
                best = wins || (is_nan(wide, at) && !is_nan(wide, leader)) ? i : best;
            }
            *positions++ = best + 1;
        }
    }
    return result;
}

static bool cumulative_sum_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_cumulative_sum(gradient, (int)node->operation.integers[0], !node->operation.integers[1]);
    return true;
}

Tensor *tensor_cumulative_sum(Tensor *tensor, int dimension, bool backwards) {
    Tensor *sums = tensor_clone(widened(tensor_detach(tensor)));
    if (!sums)
        return NULL;
    Lanes lanes = lanes_along(&sums->shape, dimension);
    int64_t previous = backwards ? lanes.inner : -lanes.inner;
    for (int64_t outer = 0; outer < lanes.outer; outer++) {
        for (int64_t i = 1; i < lanes.length; i++) {
            int64_t start = (outer * lanes.length + (backwards ? lanes.length - 1 - i : i)) * lanes.inner;
            for (int64_t at = start; at < start + lanes.inner; at++) {
                if (sums->dtype == INT64)
                    ((int64_t *)sums->data)[at] += ((int64_t *)sums->data)[at + previous];
                else
                    ((double *)sums->data)[at] += ((double *)sums->data)[at + previous];
            }
        }
    }
    return autograd_record(
        tensor->dtype == FLOAT32 ? tensor_packed(sums, FLOAT32) : sums,
        &(Operation){"cumsum", cumulative_sum_backward, INPUTS(tensor), .integers = {dimension, backwards}});
}

typedef struct {
    int64_t key, position;
} Ranked;

/* An integer that sorts as the element does. */
static int64_t sorting_key(const Tensor *wide, int64_t at) {
    if (wide->dtype == INT64)
        return ((const int64_t *)wide->data)[at];
    union {
        double real;
        int64_t bits;
    } element = {((const double *)wide->data)[at]};
    return is_nan(wide, at) ? INT64_MAX : element.bits < 0 ? -(element.bits & INT64_MAX) : element.bits;
}

static int by_key(const void *a, const void *b) {
    const Ranked *first = a, *second = b;
    bool before = first->key != second->key ? first->key < second->key : first->position < second->position;
    return before ? -1 : 1;
}

Tensor *tensor_sorting_order(Tensor *tensor, bool descending) {
    Tensor *wide = widened(tensor), *order = wide ? tensor_empty(INT64, wide->shape) : NULL;
    Ranked *row = order ? scope_allocate(tensor_last_size(wide), sizeof *row) : NULL;
    if (!row)
        return NULL;
    int64_t length = tensor_last_size(wide);
    for (int64_t start = 0; start < tensor_count(wide); start += length) {
        for (int64_t i = 0; i < length; i++)
            row[i] = (Ranked){descending ? ~sorting_key(wide, start + i) : sorting_key(wide, start + i), i + 1};
        qsort(row, (size_t)length, sizeof *row, by_key);
        for (int64_t i = 0; i < length; i++)
            ((int64_t *)order->data)[start + i] = row[i].position;
    }
    return order;
}
