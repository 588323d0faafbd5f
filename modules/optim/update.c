#include "optim/update.h"

#include <tgmath.h>

#include "core/arithmetic.h"

#define TEMPLATE "optim/update_real.h"
#include "tensor/for_each_real.h"

/* A leaf's gradient is always packed, and of its own shape and dtype. */
static bool joint_norm(Tensor *const parameters[], int count, double *norm) {
    double total = 0;
    for (int i = 0; i < count; i++) {
        const Tensor *gradient = parameters[i]->grad;
        if (gradient && !tensor_check_real(gradient, "a gradient"))
            return false;
        total += gradient ? BY_DTYPE(gradient->dtype, sum_squares)(gradient->data, tensor_count(gradient)) : 0;
        if (!isfinite(total))
            return fail("the gradient of parameter %d, of shape %s, is not finite", i + 1,
                        SHAPE_TEXT(parameters[i]->shape));
    }
    *norm = sqrt(total);
    return true;
}

bool clip_gradients(Tensor *const parameters[], int count, double limit, double *norm) {
    if (!joint_norm(parameters, count, norm))
        return false;
    double factor = limit / (*norm + 1e-6);
    for (int i = 0; i < count && factor < 1; i++) {
        Tensor *gradient = parameters[i]->grad;
        if (gradient) {
            BY_DTYPE(gradient->dtype, scale)(gradient->data, tensor_count(gradient), factor);
            tensor_mark_written(gradient);
        }
    }
    return true;
}

static bool fits(const Tensor *tensor, DType dtype, Shape shape) {
    return tensor->dtype == dtype && shape_equal(&tensor->shape, &shape) && tensor_is_contiguous(tensor);
}

bool update_parameters(const Optimized *state, const Settings *settings) {
    if (!fits(state->steps, INT64, SHAPE(state->count)))
        return fail("the optimizer's step counts do not fit its parameters");
    for (int i = 0; i < state->count; i++) {
        const Tensor *parameter = state->parameters[i];
        if (!tensor_is_contiguous(parameter))
            return fail("parameter %d must be contiguous; clone() it first", i + 1);
        if (!fits(state->first[i], parameter->dtype, parameter->shape) ||
            !fits(state->second[i], parameter->dtype, parameter->shape))
            return fail("the optimizer's moments do not fit parameter %d", i + 1);
    }
    double norm = 0;
    if (!joint_norm(state->parameters, state->count, &norm))
        return false;
    int64_t *steps = state->steps->data;
    for (int i = 0; i < state->count; i++) {
        Tensor *parameter = state->parameters[i];
        if (parameter->grad) {
            BY_DTYPE(parameter->dtype, update)
            (parameter, state->first[i]->data, state->second[i]->data, settings, ++steps[i]);
            tensor_mark_written(parameter);
        }
    }
    return true;
}
