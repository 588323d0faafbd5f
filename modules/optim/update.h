/* The optimizers' rules, as PyTorch has them. A parameter without a gradient is left alone. */
#pragma once

#include "tensor/tensor.h"

typedef enum { RULE_SGD, RULE_RMSPROP, RULE_ADAM } Rule;

typedef struct {
    Rule rule;
    double lr, eps;
    double root_eps;                  /* RMSProp adds it under the root */
    double first_decay, second_decay; /* of the two moments: momentum or β₁, and alpha or β₂ */
    double penalty, shrinkage;        /* weight decay: added to the gradient, or applied to the parameter */
} Settings;

typedef struct {
    int count;
    Tensor **parameters, **first, **second; /* each moment is laid out as its parameter */
    Tensor *steps;                          /* [count] int64: the updates that each parameter has had */
} Optimized;

/* Changes nothing if any gradient is not finite. */
bool update_parameters(const Optimized *state, const Settings *settings);

/* Scales the gradients so that their joint norm is at most `limit`, and sets `norm` to what it was. */
bool clip_gradients(Tensor *const parameters[], int count, double limit, double *norm);
