/* Poisson's equation for a Markov chain: cost(x) + Σ rate(x, y) (value(y) - value(x)) = mean, with value(0) = 0. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `width` moves from each state. One that cannot happen has rate 0. A sweep waits for the value that it has just
 * written, so it is fastest where the move to the nearest state comes last. */
typedef struct {
    int64_t width;
    const int32_t *targets;
    const double *rates;
} Moves;

/* A state's rates add up to at most 1. `down` leads to lower numbers and `up` to higher ones. */
typedef struct {
    int32_t count;
    Moves down, up;
} Chain;

/* Improves `values` until the left side varies by at most `tolerance` over the states. Its least and greatest value
 * go into `bounds`; for any values at all, the mean lies between those two. */
bool poisson_solve(const Chain *chain, const double *costs, double *values, double tolerance, double bounds[2]);
