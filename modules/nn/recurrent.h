/* LSTM and GRU over a whole sequence, as one operation of the tape. The equations and layouts are PyTorch's. */
#pragma once

#include "tensor/tensor.h"

/* In the order of the tape's inputs. With G = 4 for an LSTM and 3 for a GRU: */
typedef enum {
    RECURRENT_PROJECTED, /* [steps, rows, G × size]: the inputs times their weight, plus their bias */
    RECURRENT_WEIGHT,    /* [G × size, size] */
    RECURRENT_BIAS,      /* [G × size] */
    RECURRENT_HIDDEN,    /* [rows, size] */
    RECURRENT_CELL,      /* [rows, size] for an LSTM; NULL makes it a GRU */
    RECURRENT_STARTS,    /* [steps, rows], or NULL: where set, the row's state is zeroed before the step */
    RECURRENT_OPERANDS,
} RecurrentOperand;

/* [steps, rows, size]: the hidden state after each step. An LSTM adds one more slice, its last cell state. */
Tensor *recurrent_forward(Tensor *const operands[RECURRENT_OPERANDS]);
