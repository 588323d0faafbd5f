/* The chain on the states with at most `cap` jobs, where an arrival at the cap is lost, solved exactly. */
#pragma once

#include "envs/queueing/network.h"

enum { MAX_CAPPED_STATES = 20000000 };

/* States are in lexicographic order, so the empty one is first and each event always leads up or always down. */
typedef struct {
    Network *network;
    int32_t cap, count;
    int32_t *jobs;  /* [count, classes] */
    int32_t *next;  /* [count, events]: the state itself where the event cannot happen */
    double *values; /* [count]: the relative values of the policy last evaluated, 0 at the empty state */
} Capped;

Capped *capped_new(const Network *network, int32_t cap);
void capped_free(void *capped);

/* The position of each of `states` [rows, classes], from 1; or 0 for one beyond the cap. */
Tensor *capped_positions(const Capped *capped, Tensor *states);

/* The long-run mean of `costs` [count] under `probabilities` [count, activities] lies within `bounds`, which are at
 * most `tolerance` apart. Starts from the present values. */
bool capped_evaluate(Capped *capped, Tensor *probabilities, Tensor *costs, double tolerance, double bounds[2]);

/* The policy that is greedy for the present values, as probabilities. The optimal cost lies within `bounds`. */
Tensor *capped_improve(const Capped *capped, Tensor *costs, bool idling, double bounds[2]);
