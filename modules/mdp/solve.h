/* The optimum of a model, or the value of a policy in it, whether or not all its states have been listed. */
#pragma once

#include "mdp/model.h"
#include "tensor/tensor.h"

typedef struct {
    bool average;
    int64_t horizon; /* 0 for none */
    double gamma;
    const double *probabilities; /* [states, actions] of the policy to evaluate; NULL to find the best */
    bool visits;                 /* whether to count them even if there is no edge */
    int32_t worst;               /* where a move out of bounds leads; if NOWHERE, it is cancelled */
    bool cautious;               /* whether a move to the edge is one out of bounds too */
    const float *points;         /* [states, width]; if given, such a move leads to the nearest listed state */
    int64_t width;
    const double *trend; /* with points: a guess at each state's value. The move earns the difference. */
    double toll;         /* what it costs, for each unit of the distance */
} Question;

/* For the optimum, a state on the edge is taken to be a little better than the best that is listed. For a policy, it is
 * taken to lead to a new start. Each tensor has an entry for each state. */
typedef struct {
    double value, low, high;
    Tensor *values;   /* NaN for a state that is not listed, or that the policy never reaches */
    Tensor *actions;  /* from 1, or 0 where there is none. Within a horizon, those of the first step. */
    Tensor *switches; /* [count, 3]: from this step on, this state takes this action; by step, and all from 1 */
    Tensor *visits;   /* in an episode, or in a unit of time; NULL unless they were counted */
    Tensor *spills;   /* the visits that go beyond what is listed: of a state on the edge, or by an action not listed */
    double spread; /* from the worst value to the best, and one reward more: the most that a spill is taken to cost */
} Answer;

bool model_solve(const Model *model, const Question *question, Answer *answer, Work *work);

/* [states, actions]: reward - gain × duration + gamma × the next value; -inf for an action that is not listed. A next
 * value of NaN counts as `unknown`. */
Tensor *model_action_values(const Model *model, const double *values, double gain, double gamma, double unknown);
