/* A stack of fully connected layers as one operation of the tape.
 *
 * Rows pass through all the layers in tiles that stay in cache, and the pool shares out the tiles. */
#pragma once

#include "tensor/operations.h"

enum { MAX_LAYERS = 32 };

typedef struct {
    int count;
    Tensor *weights[MAX_LAYERS]; /* [outputs, inputs] */
    Tensor *biases[MAX_LAYERS];  /* [outputs], or NULL */
    Activation hidden, last;
} Layers;

/* [..., inputs] to [..., outputs], in the dtype of the weights. */
Tensor *dense_forward(Tensor *input, const Layers *layers);

/* The gradients of one layer's weight and bias, from its packed inputs and its outputs' packed gradients. */
bool dense_parameter_gradients(Tensor *input, Tensor *gradient, Tensor **of_weight, Tensor **of_bias);

/* `weight` as the right operand of rows · weightᵀ, in the fastest form for that many rows. No data on failure. */
Matrix dense_right_operand(Tensor *weight, int64_t rows, bool large);
