#include "nn/squashing.h"

#include <math.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"

typedef struct {
    const Kernels *kernels;
    int64_t count, width;
    const void *mean, *log_std, *noise;
    void *actions, *densities, *slopes[2];
} Draw;

#define TEMPLATE "nn/squashing_real.h"
#include "tensor/for_each_real.h"

/* What is saved is [2, elements]: the result's slopes in the mean and in log_std. */
static bool draw_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    const Shape shape = node->inputs[0]->shape;
    if (gradient->shape.rank < shape.rank)
        gradient = tensor_unsqueeze(gradient, gradient->shape.rank);
    for (int i = 0; i < 2; i++)
        gradients[i] = tensor_multiply(tensor_reshape(tensor_select(node->operation.saved, 0, i), shape), gradient);
    return true;
}

bool squashing_draw(Tensor *mean, Tensor *log_std, Tensor *noise, Tensor *results[2]) {
    if (!tensor_check_real(mean, "the mean") || !tensor_check_shape(noise, "the noise", mean->shape))
        return false;
    if (mean->shape.rank == 0)
        return fail("the mean must have shape [..., actions]");
    const DType dtype = mean->dtype;
    const int64_t count = tensor_count(mean);
    log_std = tensor_expand(tensor_to(log_std, dtype), mean->shape);
    Tensor *in[] = {tensor_packed(mean, dtype), tensor_packed(log_std, dtype), tensor_packed(noise, dtype)};
    Tensor *slopes[] = {tensor_empty(dtype, SHAPE(2, count)), tensor_empty(dtype, SHAPE(2, count))};
    results[0] = tensor_empty(dtype, mean->shape);
    results[1] = tensor_zeros(dtype, shape_without(mean->shape, mean->shape.rank - 1));
    if (!in[0] || !in[1] || !in[2] || !slopes[0] || !slopes[1] || !results[0] || !results[1])
        return false;
    const Draw all = {kernels_for(dtype),
                      count,
                      tensor_last_size(mean),
                      in[0]->data,
                      in[1]->data,
                      in[2]->data,
                      results[0]->data,
                      results[1]->data,
                      {slopes[0]->data, slopes[1]->data}};
    BY_DTYPE(dtype, draw)(&all);
    for (int i = 0; i < 2; i++)
        results[i] = autograd_record(results[i],
                                     &(Operation){"rsample", draw_backward, INPUTS(mean, log_std), .saved = slopes[i]});
    return results[0] && results[1];
}
