/* Convolution in two dimensions, with PyTorch's layouts, as one node of the tape. */
#pragma once

#include "tensor/tensor.h"

/* Each pair is for the height and then the width. */
typedef struct {
    int64_t stride[2], padding[2];
} Sliding;

enum { MAX_SLIDE = 1 << 20 }; /* of a stride, and of a padding */

/* From [batch, inputs, height, width] and a weight of [outputs, inputs, height, width]. `bias` may be NULL. */
Tensor *convolution_forward(Tensor *input, Tensor *weight, Tensor *bias, Sliding sliding);
