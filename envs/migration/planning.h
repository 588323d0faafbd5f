/* Whole episodes at once. `keys` and `inputs` are the batch's, one for each episode, and a plan is [episodes, slots]
 * hosts that count from 1. */
#pragma once

#include "envs/migration/world.h"

/* The hosts of least total latency, with ties to the lowest. If `means` is given, it stands in for what a user cannot
 * see: the size of the image, the move coefficient, and then each server's workload. */
Tensor *plan_shortest(const World *world, Tensor *keys, Tensor *inputs, Tensor *means);

/* What Thompson sampling does in each episode, after it has driven the same path twice with other draws. */
Tensor *plan_thompson(const World *world, Tensor *keys, Tensor *inputs);

/* Every draw, as [episodes, slots, RECORD_WORKLOADS + servers]. */
Tensor *record_episodes(const World *world, Tensor *keys, Tensor *inputs);
