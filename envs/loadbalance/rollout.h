/* One episode of each copy under a policy that stays as it is. Results belong to the scope. */
#pragma once

#include "envs/batch.h"

/* From an observation of every copy to its logits, [copies, servers]. The observation is one tensor, written again for
 * each step. */
typedef Tensor *Scorer(void *context, Tensor *observation);

/* The first four are [copies, longest, ...], with zeros after an episode's end; the others are [copies]. */
typedef struct {
    Tensor *observations, *actions, *rewards, *durations;
    Tensor *steps, *time_in_system;
} Rollouts;

/* Plays on from a batch that has just been reset, for at most `longest` steps. Each copy draws its actions from its
 * own stream, so what it does never depends on the copies beside it. */
bool rollouts_play(Rollouts *rollouts, Batch *batch, int64_t longest, Stream *streams, Scorer *scorer, void *context);
