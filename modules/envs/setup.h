/* An env in C, set up for some options. */
#pragma once

#include "envs/sojourn_env.h"

enum { MAX_AGENTS = 1 << 16, MAX_SIZE = 1 << 24 }; /* the size of a group, or of a side of an observation */

typedef struct {
    SojournEnv env;
    SojournSetup setup; /* checked; a choice among `actions` is also there as one group */
    SojournValue options[SOJOURN_MAX_OPTIONS];
    int owners;
} Simulator;

/* Runs the env's setup on `data` and a copy of `options`. The result has one owner. */
Simulator *simulator_new(const SojournEnv *env, const SojournValue *options, const void *data);
void simulator_release(void *object);

/* The numbers in one agent's action. */
static inline int action_width(const SojournSetup *setup) { return setup->reals ? setup->reals : setup->groups; }
