#include "nn/categorical.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"

typedef struct {
    int64_t rows, width, groups;
    const int64_t *sizes;
    bool grouped;
    Shape of_rows, of_actions;
} Layout;

/* Runs a statement for each group, with `row`, `choice` (which counts groups over all rows), and the group's elements
 * `first` to `end`. One choice among a few is spelled out, so that the loops over it unroll and those over rows
 * vectorise. */
#define EACH_GROUP(layout, ...) \
    do { \
        const int64_t rows = (layout)->rows, few = (layout)->groups == 1 ? (layout)->width : 0; \
        if (few == 2) \
            EACH_ROW(2, __VA_ARGS__) \
        else if (few == 3) \
            EACH_ROW(3, __VA_ARGS__) \
        else if (few == 4) \
            EACH_ROW(4, __VA_ARGS__) \
        else \
            for (int64_t row = 0, choice = 0, first = 0; row < rows; row++) \
                for (int64_t group = 0; group < (layout)->groups; first += (layout)->sizes[group++], choice++) { \
                    __attribute__((unused)) const int64_t end = first + (layout)->sizes[group]; \
                    __VA_ARGS__ \
                } \
    } while (0)

#define EACH_ROW(width, ...) \
    for (int64_t row = 0; row < rows; row++) { \
        __attribute__((unused)) const int64_t choice = row, first = row * (width), end = first + (width); \
        __VA_ARGS__ \
    }

#define TEMPLATE "nn/categorical_real.h"
#include "tensor/for_each_real.h"

static bool lay_out(Layout *layout, const Tensor *tensor, Tensor *groups) {
    if (!tensor_check_real(tensor, "logits and probabilities"))
        return false;
    if (tensor->shape.rank == 0 || tensor_last_size(tensor) == 0)
        return fail("expected shape [..., actions], got %s", SHAPE_TEXT(tensor->shape));
    int last = tensor->shape.rank - 1;
    Shape rows = shape_without(tensor->shape, last);
    *layout = (Layout){shape_count(&rows), tensor->shape.size[last], 1, &tensor->shape.size[last], false, rows, rows};
    if (!groups)
        return true;
    if (!(groups = tensor_as_indices(groups, "the sizes of the groups", 1, layout->width)))
        return false;
    layout->grouped = true;
    layout->groups = tensor_count(groups);
    layout->sizes = groups->data;
    layout->of_actions = shape_with_size(tensor->shape, last, layout->groups);
    int64_t total = 0;
    for (int64_t i = 0; i < layout->groups; i++)
        total += layout->sizes[i];
    return total == layout->width ||
           fail("the sizes of the groups must add up to %" PRId64 ", got %" PRId64, layout->width, total);
}

static bool log_softmax_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Layout layout;
    DType dtype = node->output->dtype;
    if (!lay_out(&layout, node->output, node->inputs[1]) || !(gradient = tensor_packed(gradient, dtype)) ||
        !(gradients[0] = tensor_empty(dtype, gradient->shape)))
        return false;
    BY_DTYPE(dtype, log_softmax_back)
    (&layout, node->output->data, node->operation.saved->data, gradient->data, gradients[0]->data);
    return true;
}

Tensor *categorical_log_softmax(Tensor *logits, Tensor *mask, Tensor *groups) {
    Layout layout;
    if (!lay_out(&layout, logits, groups))
        return NULL;
    if (mask && !(tensor_check_shape(mask, "the mask", logits->shape) && (mask = tensor_packed(mask, BOOL))))
        return NULL;
    DType dtype = logits->dtype;
    Tensor *packed = tensor_packed(logits, dtype), *sums = tensor_empty(dtype, layout.of_actions);
    Tensor *result = tensor_empty(dtype, logits->shape), *probabilities = tensor_empty(dtype, logits->shape);
    if (!packed || !sums || !result || !probabilities)
        return NULL;
    BY_DTYPE(dtype, log_softmax)
    (&layout, kernels_for(dtype), packed->data, mask ? mask->data : NULL, result->data, probabilities->data,
     sums->data);
    return autograd_record(result, &(Operation){"log_softmax", log_softmax_backward, INPUTS(logits, groups),
                                                .reads_inputs = true, .reads_output = true, .saved = probabilities});
}

static bool log_prob_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Layout layout;
    DType dtype = node->inputs[0]->dtype;
    if (!lay_out(&layout, node->inputs[0], node->inputs[2]) || !(gradient = tensor_packed(gradient, dtype)) ||
        !(gradients[0] = tensor_zeros(dtype, node->inputs[0]->shape)))
        return false;
    BY_DTYPE(dtype, log_prob_back)(&layout, gradient->data, node->inputs[1]->data, gradients[0]->data);
    return true;
}

static Tensor *checked_actions(const Layout *layout, Tensor *actions) {
    if (!tensor_check_shape(actions, "the actions", layout->of_actions) ||
        !(actions = tensor_as_indices(actions, "actions", !layout->grouped, layout->width)))
        return NULL;
    const int64_t *action = actions->data;
    for (int64_t i = 0; layout->grouped && i < layout->rows * layout->groups; i++)
        if (action[i] > layout->sizes[i % layout->groups])
            return fail_null("actions of group %" PRId64 " must be from 0 to %" PRId64 ", got %" PRId64,
                             i % layout->groups + 1, layout->sizes[i % layout->groups], action[i]);
    return actions;
}

Tensor *categorical_log_prob(Tensor *log_probabilities, Tensor *actions, Tensor *groups) {
    Layout layout;
    if (!lay_out(&layout, log_probabilities, groups) || !(actions = checked_actions(&layout, actions)))
        return NULL;
    DType dtype = log_probabilities->dtype;
    Tensor *packed = tensor_packed(log_probabilities, dtype), *result = tensor_zeros(dtype, layout.of_rows);
    if (!packed || !result)
        return NULL;
    BY_DTYPE(dtype, log_prob)(&layout, packed->data, actions->data, result->data);
    return autograd_record(result, &(Operation){"log_prob", log_prob_backward,
                                                INPUTS(log_probabilities, actions, groups), .reads_inputs = true});
}

static bool entropy_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    gradients[0] = tensor_multiply(node->operation.saved, tensor_unsqueeze(gradient, gradient->shape.rank));
    return true;
}

Tensor *categorical_entropy(Tensor *log_probabilities) {
    Layout layout;
    if (!lay_out(&layout, log_probabilities, NULL))
        return NULL;
    DType dtype = log_probabilities->dtype;
    Tensor *packed = tensor_packed(log_probabilities, dtype), *result = tensor_empty(dtype, layout.of_rows);
    Tensor *slopes = tensor_unary(UNARY_exp, tensor_detach(packed));
    if (!result || !slopes)
        return NULL;
    BY_DTYPE(dtype, entropy)(&layout, packed->data, slopes->data, result->data);
    return autograd_record(result,
                           &(Operation){"entropy", entropy_backward, INPUTS(log_probabilities), .saved = slopes});
}

Tensor *categorical_choose(Tensor *probabilities, Tensor *groups, Stream *stream) {
    Layout layout;
    if (!lay_out(&layout, probabilities, groups))
        return NULL;
    Tensor *packed = tensor_packed(probabilities, probabilities->dtype),
           *actions = tensor_empty(INT64, layout.of_actions);
    return packed && actions && BY_DTYPE(packed->dtype, choose)(&layout, packed->data, stream, actions->data) ? actions
                                                                                                              : NULL;
}
