/* Whole inputs played at once, and the percentiles of what comes out. Results belong to the scope. */
#pragma once

#include "envs/loadbalance/rules.h"
#include "tensor/tensor.h"

/* Each has an element for each job. `action` counts from 1. */
typedef struct {
    Tensor *arrival, *size, *action, *start, *finish;
} Schedule;

/* From `arrival` and `size`, sets `start` and `finish`. Where `action` is NULL, the rule chooses and sets that too. */
bool schedule_play(Schedule *schedule, const Servers *servers, const Rule *rule, Stream *stream);

/* For each of the rising `shares`, the least value that at least that share of `values` do not exceed. It selects
 * and does not sort, so the time is linear. */
Tensor *select_quantiles(Tensor *values, Tensor *shares);
