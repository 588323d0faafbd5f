/* Categorical distributions over the last dimension.
 *
 * `groups` is a vector of sizes that cuts that dimension into separate choices, or NULL for one choice. An action is
 * a position in its group, from 1; it is 0 where the group has nothing legal. Actions have the shape [...] without
 * groups and [..., groups] with them. An illegal action's log-probability is -inf. */
#pragma once

#include "random/stream.h"
#include "tensor/tensor.h"

/* `mask` may be NULL. The gradient of a masked logit is exactly 0. */
Tensor *categorical_log_softmax(Tensor *logits, Tensor *mask, Tensor *groups);

/* These two are summed over the groups. */
Tensor *categorical_log_prob(Tensor *log_probabilities, Tensor *actions, Tensor *groups);
Tensor *categorical_entropy(Tensor *log_probabilities);

/* Draws once from `stream` for each group; without a stream, takes the first of the likeliest. */
Tensor *categorical_choose(Tensor *probabilities, Tensor *groups, Stream *stream);
