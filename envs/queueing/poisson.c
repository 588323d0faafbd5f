/* BiCGSTAB (van der Vorst, 1992) with a relaxed modified incomplete LU factorisation (Axelsson and Lindskog, 1986). */
#include "envs/queueing/poisson.h"

#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/failure.h"
#include "core/interrupt.h"
#include "core/scope.h"

/* The share of the dropped fill that goes to the diagonal. Near 1 the factors are right for smooth errors, which
 * are the slow ones; but the method then loses its way at large caps. So it falls after a restart that gains nothing.
 */
static const double RELAXATION = 0.92, RETREAT = 0.8;

/* A smoothing step is taken as if the cosine of its angle were at least this, which keeps the method from stalling
 * where the chain has a strong drift (Sleijpen and van der Vorst, 1995). */
static const double LEAST_COSINE = 0.7;

enum { RESTART_ITERATIONS = 400, MAX_RESTARTS = 40, SMOOTHING_SWEEPS = 500 };

typedef struct {
    const Chain *chain;
    double *inverse_pivots, *residual, *shadow, *direction, *turned, *step, *image, *solution;
} Solver;

static inline double sum_moves(const Moves *moves, int64_t width, int64_t state, const double *x, double origin) {
    const double *rates = moves->rates + state * width;
    const int32_t *targets = moves->targets + state * width;
    double sum = width > 0 ? rates[0] * (x[targets[0]] - origin) : 0;
    for (int64_t i = 1; i < width; i++)
        sum += rates[i] * (x[targets[i]] - origin);
    return sum;
}

/* Σ rate × (x[target] - origin) over a state's moves. Small networks have few, and a loop of fixed length is faster. */
static inline __attribute__((always_inline)) double flow(const Moves *moves, int64_t state, const double *x, double origin) {
    if (moves->width == 2)
        return sum_moves(moves, 2, state, x, origin);
    if (moves->width == 3)
        return sum_moves(moves, 3, state, x, origin);
    return sum_moves(moves, moves->width, state, x, origin);
}

/* The mean is eliminated by subtracting the equation of state 0 from the others. */
static void apply(const Chain *chain, const double *x, double *out) {
    double first = flow(&chain->up, 0, x, x[0]);
    for (int64_t state = 0; state < chain->count; state++)
        out[state] = first - flow(&chain->down, state, x, x[state]) - flow(&chain->up, state, x, x[state]);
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

static void precondition(const Solver *solver, const double *in, double *out) {
    const Chain chain = *solver->chain;
    const double *inverse_pivots = solver->inverse_pivots;
    for (int64_t state = chain.count - 1; state > 0; state--)
        out[state] = (in[state] + flow(&chain.up, state, out, 0)) * inverse_pivots[state];
    out[0] = 0;
    for (int64_t state = 1; state < chain.count; state++)
        out[state] += flow(&chain.down, state, out, 0) * inverse_pivots[state];
}

VECTORISED static double dot(const double *a, const double *b, int64_t count) {
    enum { WAYS = 8 };
    double sums[WAYS] = {0}, total = 0;
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++)
            sums[way] += a[i + way] * b[i + way];
    for (; i < count; i++)
        total += a[i] * b[i];
    for (int way = 0; way < WAYS; way++)
        total += sums[way];
    return total;
}

/* Moves the solution by `length` times the step, whose image is `image`. Returns whether that was enough. */
VECTORISED static bool advance(const Solver *solver, const double *restrict image, double length, double tolerance) {
    double *restrict solution = solver->solution, *restrict residual = solver->residual;
    const double *restrict step = solver->step;
    int64_t too_large = 0;
    for (int64_t i = 0, count = solver->chain->count; i < count; i++) {
        solution[i] += length * step[i];
        residual[i] -= length * image[i];
        too_large += !(fabs(residual[i]) <= tolerance / 2);
    }
    return too_large == 0;
}

/* Sets the residual and the bounds for `values`, and returns the gap between the bounds. */
static double measure(const Solver *solver, const double *costs, const double *values, double bounds[2]) {
    const Chain *chain = solver->chain;
    double low = 0, high = 0, sum = 0;
    apply(chain, values, solver->residual);
    for (int64_t state = 0; state < chain->count; state++) {
        double residual = solver->residual[state] = costs[state] - costs[0] - solver->residual[state];
        low = residual < low ? residual : low;
        high = residual > high ? residual : high;
        sum += residual;
    }
    bounds[0] = costs[0] + flow(&chain->up, 0, values, values[0]) + low;
    bounds[1] = bounds[0] + high - low;
    return isfinite(sum) ? high - low : INFINITY;
}

/* From `solution` and its residual, until it is good, the method breaks down, or a restart is due. */
static void iterate(const Solver *solver, double tolerance) {
    const int64_t count = solver->chain->count;
    memcpy(solver->shadow, solver->residual, (size_t)count * sizeof(double));
    memcpy(solver->direction, solver->residual, (size_t)count * sizeof(double));
    double overlap = dot(solver->shadow, solver->residual, count);
    for (int iteration = 0; iteration < RESTART_ITERATIONS && !interrupt_pending(); iteration++) {
        precondition(solver, solver->direction, solver->step);
        apply(solver->chain, solver->step, solver->turned);
        double length = overlap / dot(solver->shadow, solver->turned, count);
        if (!isfinite(length) || advance(solver, solver->turned, length, tolerance))
            return;
        precondition(solver, solver->residual, solver->step);
        apply(solver->chain, solver->step, solver->image);
        double along = dot(solver->image, solver->residual, count), size = dot(solver->image, solver->image, count);
        double least = LEAST_COSINE * sqrt(size * dot(solver->residual, solver->residual, count));
        double smoothing = copysign(fmax(fabs(along), least), along) / size;
        if (!isfinite(smoothing) || advance(solver, solver->image, smoothing, tolerance))
            return;
        double next_overlap = dot(solver->shadow, solver->residual, count);
        double memory = next_overlap / overlap * length / smoothing;
        if (!isfinite(memory))
            return;
        overlap = next_overlap;
        for (int64_t i = 0; i < count; i++)
            solver->direction[i] =
                solver->residual[i] + memory * (solver->direction[i] - smoothing * solver->turned[i]);
    }
}

bool poisson_solve(const Chain *chain, const double *costs, double *values, double tolerance, double bounds[2]) {
    Solver solver = {.chain = chain};
    double **vectors[] = {&solver.inverse_pivots, &solver.residual, &solver.shadow, &solver.direction,
                          &solver.turned,         &solver.step,     &solver.image,  &solver.solution};
    for (int i = 0; i < COUNT_OF(vectors); i++)
        if (!(*vectors[i] = scope_allocate_zeros(chain->count, sizeof(double))))
            return false;
    size_t bytes = (size_t)chain->count * sizeof *values;
    double relaxation = RELAXATION;
    factorise(&solver, relaxation);
    double gap = measure(&solver, costs, values, bounds);
    for (int restart = 0; restart < MAX_RESTARTS && gap > tolerance && interrupt_check(); restart++) {
        memcpy(solver.solution, values, bytes);
        iterate(&solver, tolerance);
        if (measure(&solver, costs, solver.solution, bounds) < gap) {
            memcpy(values, solver.solution, bytes);
        } else { /* value iteration is slow, but never widens the gap */
            relaxation *= RETREAT;
            factorise(&solver, relaxation);
            memset(solver.step, 0, bytes);
            for (int sweep = 0; sweep < SMOOTHING_SWEEPS && !interrupt_pending(); sweep++) {
                measure(&solver, costs, values, bounds);
                for (int64_t state = 0; state < chain->count; state++)
                    values[state] += solver.residual[state];
            }
        }
        gap = measure(&solver, costs, values, bounds);
    }
    return interrupt_check() &&
           (gap <= tolerance ||
            fail("the exact solve did not settle: the cost is between %g and %g", bounds[0], bounds[1]));
}
