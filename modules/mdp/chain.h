/* The linear system of one policy:
 *
 *     (leak + Σ chance) x(state) - Σ chance × x(target) + pull × duration × (the mean of x at the start) =
 * right(state).
 *
 * Where little leaks, a constant x nearly solves it, and rounding would be magnified. The pull prevents that: its term
 * acts as a change of the gain. */
#pragma once

#include "mdp/krylov.h"
#include "mdp/model.h"

/* Rows are the states in an order that suits the solver. Row r has its moves to earlier rows from first[r], and those
 * to later rows from middle[r]. */
typedef struct {
    int32_t count;
    int32_t *states; /* of each row */
    int64_t *first, *middle;
    int32_t *targets;
    double *chances, *leaks, *inverse_pivots;
    double *pulls, *starts; /* pull × duration, and the chance of starting; NULL without a pull */
    double *right, *best;
    int attempts; /* at a good factorisation */
    Krylov krylov;
} Chain;

/* `policy` has a choice for each state, or NOWHERE. A choice leaks by its ending, and by `leak_rate` times its
 * duration. The chain belongs to the scope. */
Chain *chain_new(const Model *model, const int64_t *policy, double leak_rate, double pull, Work *work);

/* The mean at the start of the x that was found last. */
double chain_start_mean(const Chain *chain);

/* Adds to `values` an x that brings the largest residual down to `tolerance`, or as near to that as it gets. If
 * `forward`, the system is transposed, and x counts the visits that follow from entering as `right` says. */
bool chain_solve(Chain *chain, const double *right, double *values, double tolerance, bool forward, Work *work);
