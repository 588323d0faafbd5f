#include "rl/discounting.h"

#include "tensor/operations.h"

Tensor *discounted_sums(Tensor *terms, Tensor *factors) {
    if (terms->shape.rank == 0)
        return fail_null("the terms must have shape [steps, ...], got a single number");
    Tensor *sums = tensor_empty(FLOAT64, terms->shape);
    factors = tensor_packed(tensor_expand(tensor_detach(factors), terms->shape), FLOAT64);
    if (!factors || !tensor_copy(sums, terms))
        return NULL;
    double *sum = sums->data;
    const double *factor = factors->data;
    int64_t width = tensor_count(sums) ? sums->stride[0] : 0;
    /* A factor of 0 cuts the sum even where what follows is not finite. */
    for (int64_t i = tensor_count(sums) - width - 1; i >= 0; i--)
        sum[i] += factor[i] == 0 ? 0 : factor[i] * sum[i + width];
    return tensor_to(sums, terms->dtype == FLOAT32 ? FLOAT32 : FLOAT64);
}
