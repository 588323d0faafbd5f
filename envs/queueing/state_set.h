/* The distinct states met so far, numbered from 0 in the order of their arrival.
 *
 * A state is known by a 64-bit fingerprint that is linear in its counts, so an event updates it with one addition.
 * Among a million states, two share a fingerprint with a chance of 3 in 10^8. */
#pragma once

#include "envs/queueing/network.h"

enum { UNKNOWN_STATE = -1 };

typedef struct {
    uint64_t fingerprint;
    int32_t number; /* plus 1; 0 marks a free slot */
} Slot;

typedef struct {
    const Network *network;
    int32_t count, capacity;
    int32_t *jobs; /* [capacity, classes] */
    Slot *slots;   /* twice the capacity, with linear probing */
    int shift;     /* leaves the bits of a fingerprint that pick its slot */
} StateSet;

/* Belongs to the scope. */
StateSet *state_set_new(const Network *network, int64_t expected);
void state_set_clear(StateSet *set);

uint64_t state_fingerprint(const Network *network, const int32_t *jobs);

static inline Slot *state_set_slot(const StateSet *set, uint64_t fingerprint) {
    uint64_t at = fingerprint >> set->shift, last = UINT64_MAX >> set->shift;
    while (set->slots[at].fingerprint != fingerprint && set->slots[at].number != 0)
        at = (at + 1) & last;
    return &set->slots[at];
}

static inline int32_t state_set_find(const StateSet *set, uint64_t fingerprint) {
    return state_set_slot(set, fingerprint)->number - 1;
}

static inline int32_t *state_set_jobs(const StateSet *set, int32_t number) {
    return set->jobs + (int64_t)number * set->network->classes;
}

/* The number of `jobs`, which is added if it is new. UNKNOWN_STATE on failure. */
int32_t state_set_add(StateSet *set, const int32_t *jobs, uint64_t fingerprint);

/* Adds the state after each event that is possible in state `number`. If `after` is not NULL, it gets their numbers,
 * with `number` itself for the other events. */
bool state_set_add_neighbours(StateSet *set, int32_t number, int64_t *after);

/* Sets results[0] to the distinct states among `states` and their neighbours. results[1] is [rows, 1 + events]:
 * where in those each state is, then where each event takes it. */
bool states_with_neighbours(const Network *network, Tensor *states, Tensor *results[2]);
