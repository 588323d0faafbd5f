/* Draws of a Gaussian that pass through a tanh, with their gradients in the mean and the deviation. */
#pragma once

#include "tensor/tensor.h"

/* Sets the actions tanh(mean + exp(log_std) × noise), and their log-densities summed over the last dimension. `log_std`
 * broadcasts. */
bool squashing_draw(Tensor *mean, Tensor *log_std, Tensor *noise, Tensor *results[2]);
