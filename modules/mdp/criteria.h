/* The optimum of a model in which every state has a choice, by each way of adding up rewards. */
#pragma once

#include "mdp/model.h"

/* With `steps_left` or more to go, `state` takes `after` in place of `before`. */
typedef struct {
    int64_t steps_left, before, after;
    int32_t state;
} Switch;

/* All of it belongs to the scope. */
typedef struct {
    double value, low, high; /* from the start; the optimum and the policy's value both lie within the two bounds */
    double *values;          /* of each state: relative ones for an average, and -inf where no policy is allowed */
    int64_t *policy;         /* a choice in each state, or NOWHERE */
    Switch *switches;        /* within a horizon, by rising `steps_left`; `policy` is then that of the first step */
    int64_t switch_count;
} Optimum;

/* The total reward of at most `horizon` steps. */
bool optimise_horizon(const Model *model, int64_t horizon, Optimum *optimum, Work *work);

/* The total reward until the episode ends, over the policies whose episodes last at most `longest` steps on average. */
bool optimise_total(const Model *model, double longest, Optimum *optimum, Work *work);

/* Reward per unit of time, in the long run. No choice may end the episode. */
bool optimise_average(const Model *model, Optimum *optimum, Work *work);

/* Adds to `uses` how often the policy takes each choice within the horizon, and to `onward` how often it does so
 * before the last step. */
bool horizon_count_uses(const Model *model, int64_t horizon, const Optimum *optimum, double *uses, double *onward,
                        Work *work);

/* The length past which the evaluator gives an episode up, too. */
#define LONGEST_EPISODE 1e6
