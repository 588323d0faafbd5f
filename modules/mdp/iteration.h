/* Policy iteration (Howard, 1960), among the policies that are sure to stop.
 *
 * A choice stops by its ending, and at `leak_rate` for each unit of its duration, which is then worth the state's
 * `anchor`. So the values solve, for the best choice in each state,
 *
 *     reward - gain × duration + drift of the values = leak_rate × duration × (value - anchor).
 *
 * That is one implicit step of value iteration, as long as 1 / leak_rate. It has one solution whatever classes a
 * policy splits the states into, and however slowly they mix. */
#pragma once

#include "mdp/model.h"

/* The arrays belong to the scope. */
typedef struct {
    const Model *model;
    Work *work;
    double gain, leak_rate;
    double pull; /* see chain.h */
    double *values, *anchor, *residuals;
    int64_t *policy; /* NOWHERE in a state from which no policy is sure to stop */
    bool *usable;    /* the choices that cannot lead to such a state */

    bool timed;            /* whether a duration counts as a way to stop */
    int64_t *earlier;      /* the last policy, which is sure to stop */
    int64_t *first_inward; /* where each state's part of `inward` begins; NULL if every choice may stop */
    int64_t *inward;       /* the choices that cannot stop, by the states that they lead to */
    int32_t *owners, *queue;
    bool *stops;
} Iteration;

/* Begins with values of 0, and with a policy that is sure to stop. */
bool iteration_begin(Iteration *iteration, const Model *model, bool timed, Work *work);

/* Value iteration, which is the quickest way where states mix fast. It goes on until the residuals, for each unit of
 * time, are within `goal` of each other, or until it slows down. It moves the gain too, if durations count. */
bool iteration_warm_up(Iteration *iteration, double goal);

/* Improves the policy and the values until no residual is above `goal`, or above what rounding explains. With
 * `must_stop`, a change of the policy that would let it go on for ever is undone. */
bool iteration_settle(Iteration *iteration, double goal, bool must_stop);

/* Gives the states from which the policy may go on for ever their choices in `earlier`. */
bool iteration_make_stop(Iteration *iteration);

/* The rounding error to expect in a residual. */
double iteration_noise(const Iteration *iteration, int32_t state);
