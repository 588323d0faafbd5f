/* Layer normalisation (Ba, Kiros and Hinton, 2016) over the last dimension, as one node of the tape. */
#pragma once

#include "tensor/tensor.h"

Tensor *layer_norm_forward(Tensor *input, Tensor *weight, Tensor *bias, double eps);
