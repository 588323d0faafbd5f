/* The preconditioner is a relaxed modified incomplete LU factorisation (Axelsson and Lindskog, 1986). */
#include "envs/queueing/poisson.h"

#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/failure.h"
#include "core/interrupt.h"
#include "core/scope.h"
#include "mdp/krylov.h"

/* The share of the dropped fill that goes to the diagonal. Near 1 the factors are right for smooth errors, which
 * are the slow ones; but the method then loses its way at large caps. So it falls after a restart that gains nothing.
 */
static const double RELAXATION = 0.92, RETREAT = 0.8;

enum { RESTART_ITERATIONS = 400, MAX_RESTARTS = 40, SMOOTHING_SWEEPS = 500 };

typedef struct {
    const Chain *chain;
    double *inverse_pivots;
    Krylov krylov;
} Solver;

INLINED double sum_moves(const Moves *moves, int64_t width, int64_t state, const double *x, double origin, double scale,
                         double sum) {
    for (int64_t i = 0; i < width; i++)
        sum += scale * moves->rates[state * width + i] * (x[moves->targets[state * width + i]] - origin);
    return sum;
}

/* Adds scale × rate × (x[target] - origin) to `sum` for each of a state's moves. Small networks have few, and a loop of
 * fixed length is faster. */
INLINED double flow(const Moves *moves, int64_t state, const double *x, double origin, double scale, double sum) {
    if (moves->width == 2)
        return sum_moves(moves, 2, state, x, origin, scale, sum);
    if (moves->width == 3)
        return sum_moves(moves, 3, state, x, origin, scale, sum);
    return sum_moves(moves, moves->width, state, x, origin, scale, sum);
}

INLINED double drift(const Chain *chain, int64_t state, const double *x) {
    return flow(&chain->down, state, x, x[state], 1, flow(&chain->up, state, x, x[state], 1, 0));
}

/* The mean is eliminated by subtracting the equation of state 0 from the others. */
static void apply(const void *solver, const double *x, double *out) {
    const Chain *chain = ((const Solver *)solver)->chain;
    double first = drift(chain, 0, x);
    for (int64_t state = 0; state < chain->count; state++)
        out[state] = first - drift(chain, state, x);
}

/* Eliminates from the last state to the first, with state 0 absorbing. Only the diagonal changes. */
static void factorise(const Solver *solver, double relaxation) {
    const Moves *down = &solver->chain->down, *up = &solver->chain->up;
    for (int64_t state = solver->chain->count - 1; state > 0; state--) {
        double pivot = 1e-12;
        for (int64_t at = state * down->width; at < (state + 1) * down->width; at++)
            pivot += down->rates[at];
        for (int64_t at = state * up->width; at < (state + 1) * up->width; at++) {
            int64_t above = up->targets[at];
            double returning = 0;
            for (int64_t back = above * down->width; above != state && back < (above + 1) * down->width; back++)
                returning += down->rates[back] * (down->targets[back] == state ? 1 : relaxation);
            pivot += up->rates[at] * (1 - returning * solver->inverse_pivots[above]);
        }
        solver->inverse_pivots[state] = 1 / pivot;
    }
}

static void precondition(const void *system, const double *in, double *out) {
    const Solver *solver = system;
    const Chain chain = *solver->chain;
    const double *inverse_pivots = solver->inverse_pivots;
    for (int64_t state = chain.count - 1; state > 0; state--)
        out[state] = flow(&chain.up, state, out, 0, inverse_pivots[state], in[state] * inverse_pivots[state]);
    out[0] = 0;
    for (int64_t state = 1; state < chain.count; state++)
        out[state] = flow(&chain.down, state, out, 0, inverse_pivots[state], out[state]);
}

/* Sets the residual and the bounds for `values`, and returns the gap between the bounds. */
static double measure(const Solver *solver, const double *costs, const double *values, double bounds[2]) {
    const Chain *chain = solver->chain;
    double low = 0, high = 0, sum = 0, *residuals = solver->krylov.residual;
    apply(solver, values, residuals);
    for (int64_t state = 0; state < chain->count; state++) {
        double residual = residuals[state] = costs[state] - costs[0] - residuals[state];
        low = residual < low ? residual : low;
        high = residual > high ? residual : high;
        sum += residual;
    }
    bounds[0] = costs[0] + drift(chain, 0, values) + low;
    bounds[1] = bounds[0] + high - low;
    return isfinite(sum) ? high - low : INFINITY;
}

bool poisson_solve(const Chain *chain, const double *costs, double *values, double tolerance, double bounds[2]) {
    Solver solver = {chain, scope_allocate_zeros(chain->count, sizeof(double))};
    Krylov *krylov = &solver.krylov;
    *krylov = (Krylov){&solver, apply, precondition, chain->count};
    if (!solver.inverse_pivots || !krylov_allocate(krylov))
        return false;
    size_t bytes = (size_t)chain->count * sizeof *values;
    double relaxation = RELAXATION;
    factorise(&solver, relaxation);
    double gap = measure(&solver, costs, values, bounds);
    for (int restart = 0; restart < MAX_RESTARTS && gap > tolerance && interrupt_check(); restart++) {
        memcpy(krylov->solution, values, bytes);
        krylov_iterate(krylov, tolerance / 2, RESTART_ITERATIONS);
        if (measure(&solver, costs, krylov->solution, bounds) < gap) {
            memcpy(values, krylov->solution, bytes);
        } else { /* value iteration is slow, but never widens the gap */
            relaxation *= RETREAT;
            factorise(&solver, relaxation);
            memset(krylov->step, 0, bytes);
            for (int sweep = 0; sweep < SMOOTHING_SWEEPS && !interrupt_pending(); sweep++) {
                measure(&solver, costs, values, bounds);
                for (int64_t state = 0; state < chain->count; state++)
                    values[state] += krylov->residual[state];
            }
        }
        gap = measure(&solver, costs, values, bounds);
    }
    return interrupt_check() &&
           (gap <= tolerance ||
            fail("the exact solve did not settle: the cost is between %g and %g", bounds[0], bounds[1]));
}
