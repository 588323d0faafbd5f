/* The recursion under returns, GAE and martingale estimators. */
#pragma once

#include "tensor/tensor.h"

/* S[t] = terms[t] + factors[t] × S[t + 1] along the first dimension, with 0 past the end. `factors` is broadcast.
 * Summed in float64. Not differentiable. */
Tensor *discounted_sums(Tensor *terms, Tensor *factors);
