#include "nn/layer_norm.h"

#include <inttypes.h>
#include <tgmath.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"

typedef struct {
    int64_t rows, width;
    double eps;
    const void *input, *weight, *bias;
    void *output; /* or the input's gradient */
} Pass;

#define TEMPLATE "nn/layer_norm_real.h"
#include "tensor/for_each_real.h"

/* Returns the tensor that the pass will write. */
static Tensor *prepare(Pass *pass, Tensor *const operands[], double eps) {
    const DType dtype = operands[1]->dtype;
    Tensor *input = tensor_packed(operands[0], dtype), *weight = tensor_packed(operands[1], dtype);
    Tensor *bias = tensor_packed(operands[2], dtype), *output = tensor_empty(dtype, operands[0]->shape);
    if (!input || !weight || !bias || !output)
        return NULL;
    const int64_t width = tensor_count(weight);
    *pass = (Pass){tensor_count(input) / width, width, eps, input->data, weight->data, bias->data, output->data};
    return output;
}

static bool layer_norm_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Pass pass;
    if (!(gradients[0] = prepare(&pass, node->inputs, node->operation.numbers[0])))
        return false;
    const DType dtype = gradients[0]->dtype;
    Tensor *sums = tensor_zeros(dtype, SHAPE(3, pass.width));
    if (!sums || !(gradient = tensor_packed(gradient, dtype)))
        return false;
    BY_DTYPE(dtype, backward)(&pass, gradient->data, sums->data);
    gradients[1] = tensor_select(sums, 0, 0);
    gradients[2] = tensor_select(sums, 0, 1);
    return true;
}

Tensor *layer_norm_forward(Tensor *input, Tensor *weight, Tensor *bias, double eps) {
    if (!input || !weight || !bias || !tensor_check_real(weight, "the weight"))
        return NULL;
    const Shape row = SHAPE(larger(1, tensor_count(weight)));
    if (!tensor_check_shape(weight, "the weight", row) || !tensor_check_shape(bias, "the bias", row))
        return NULL;
    if (input->shape.rank == 0 || tensor_last_size(input) != row.size[0])
        return fail_null("expected %" PRId64 " inputs, got shape %s", row.size[0], SHAPE_TEXT(input->shape));
    const Operation operation = {"layer_norm", layer_norm_backward, INPUTS(input, weight, bias), .reads_inputs = true,
                                 .numbers = {eps}};
    Pass pass;
    Tensor *output = prepare(&pass, operation.inputs, eps);
    if (output)
        BY_DTYPE(output->dtype, forward)(&pass);
    return autograd_record(output, &operation);
}
