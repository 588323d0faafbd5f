/* Runs of the chain under a policy that scores the activities with a shallow function. Nothing is cached and nothing
 * is asked of the caller, which suits networks whose states seldom repeat, and rules that remember. */
#pragma once

#include "envs/queueing/shallow.h"

typedef enum { CHOICE_SOFTMAX, CHOICE_GREEDY, CHOICE_NONPREEMPTIVE, CHOICE_OLDEST } Choice;

typedef struct {
    Choice choice;  /* CHOICE_OLDEST needs no score */
    bool per_job;   /* each job counts as a candidate, which adds ln x to the score of an activity that serves x jobs */
    int64_t length; /* of each segment */
    int64_t segments; /* in each run */
    bool by_moves;    /* `length` and `every` count only the steps on which a job moves */
    int64_t every;    /* records the state this often, or never if 0 */
    bool measures;    /* sums the moments */
} PlaySettings;

typedef struct {
    Tensor *states, *probabilities; /* [1 + length × segments / every, runs, ...] */

    /* [runs, segments, 1 + activities, 1 + classes]: the sum over the steps of (1, probabilities) times (1, jobs). */
    Tensor *moments;
} Played;

/* A run whose queue overflows ends with no steps. */
bool play(const Network *network, const Shallow *shallow, PlaySettings settings, Runs runs, Played *played);
