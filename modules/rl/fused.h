/* Steps that every minibatch or every action takes, each in one pass in place of several tensor operations. */
#pragma once

#include "tensor/tensor.h"

/* (input - shift) × scale within ±limit, in float32 and off the tape. `input` ends in the shape of the other two. */
Tensor *fused_normalize(Tensor *input, Tensor *shift, Tensor *scale, double limit);

/* -min(r a, clamp(r, 1 ± clip) a) for each ratio r and advantage a, with a gradient for the ratios. */
Tensor *fused_clipped_terms(Tensor *ratios, Tensor *advantages, double clip);
