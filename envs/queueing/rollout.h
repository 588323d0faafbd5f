/* Many runs of the chain under a frozen policy that depends on the state alone.
 *
 * The policy is asked about each distinct state once. Each run goes on until it meets a new state; the caller then
 * supplies the probabilities for all the new states together. So the policy may be anything, a Lua function too. */
#pragma once

#include "envs/queueing/chain.h"
#include "envs/queueing/state_set.h"

typedef struct {
    int64_t length;
    bool by_moves; /* `length` and the record count only the steps on which a job moves */
    bool records;
    int64_t skip;   /* the steps for which the stations hold their picks */
    int64_t cycles; /* unless 0, a run also ends after this many, from one decision in the empty state to the next */
} RolloutSettings;

typedef struct {
    uint64_t fingerprint;
    int32_t state; /* its number, once the set has it */
    int64_t done, cycles;
} Place;

typedef struct {
    RolloutSettings settings;
    Network *network;
    StateSet *set;
    int64_t figure_count, recent_steps;
    int32_t supplied, room;
    Runs runs;
    Place *places;        /* of each run */
    float *probabilities; /* [room, 1 + activities]: first a 1, for arrivals */
    double *figures;      /* [room, figure_count] */
    double *sums;         /* [runs, figure_count] */
    int32_t *picks;       /* [runs, stations]: the activities being held, or OUTSIDE */
    int64_t *actions;     /* [decisions, runs, stations], recorded where picks are held for several steps */
    int32_t *visits;      /* [runs, length + 1] */
} Rollout;

/* Belongs to the scope. */
Rollout *rollout_new(const Network *network, Runs runs, RolloutSettings settings);

/* Runs until the policy is needed, and sets `states` and `rows` to what it must judge. No rows means the end. */
bool rollout_advance(Rollout *rollout, const int32_t **states, int64_t *rows);

/* `figures` is [rows, count] or NULL: any functions of the state, to be summed over each run's steps. */
bool rollout_supply(Rollout *rollout, Tensor *probabilities, Tensor *figures);

/* The record: the distinct states visited, their probabilities, and [times, runs] positions among those. A run
 * that ended before the others stays where it was. */
bool rollout_record(const Rollout *rollout, Tensor **states, Tensor **probabilities, Tensor **visits);
