/* Scaled dot-product attention with several heads (Vaswani and others, 2017), as one node of the tape. */
#pragma once

#include "tensor/tensor.h"

/* `queries` are [batch, targets, width], and `keys` and `values` [batch, sources, width]. If those two are NULL,
 * `queries` has all three side by side, [batch, targets, 3 width]. Each head takes its own part of the width.
 *
 * `bias` may be NULL. It broadcasts to [batch, heads, targets, sources], is added to the scores, and gets no gradient.
 * A target whose every score is minus infinity gets zeros. */
Tensor *attention_forward(Tensor *queries, Tensor *keys, Tensor *values, int64_t heads, Tensor *bias);
