/* The preconditioner is a relaxed modified incomplete LU factorisation (Axelsson and Lindskog, 1986). */
#include "mdp/chain.h"

#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/pool.h"
#include "core/scope.h"
#include "mdp/components.h"

/* The share of the dropped fill that goes to the diagonal. Near 1 the factors are right for smooth errors, which are
 * the slow ones. Which share is best depends on the chain, so a restart that gains little tries the next. */
static const double RELAXATIONS[] = {0.99, 0.9999, 0.9, 0.5};

/* Moves from a state. Sorting the states pays only in a chain that is nearly a set of paths, and looking for the move
 * back only in one that is like a grid. */
enum { PATH_WIDTH = 2, GRID_WIDTH = 12 };
enum { ITERATIONS_AT_ONCE = 200, MAX_RESTARTS = 30, MAX_SETBACKS = 4, SMOOTHING_SWEEPS = 20 };

static int64_t move_count(const Chain *chain) { return chain->first[chain->count]; }

/* So that most moves lead to earlier rows. */
static bool order_rows(Chain *chain, const Model *model, const int64_t *policy, int64_t arcs) {
    if (arcs > (int64_t)PATH_WIDTH * chain->count) {
        chain->states = scope_allocate(chain->count, sizeof *chain->states);
        for (int32_t state = 0; chain->states && state < chain->count; state++)
            chain->states[state] = state;
        return chain->states != NULL;
    }
    bool *used = scope_allocate_zeros(model->choice_count, sizeof *used);
    for (int32_t state = 0; used && state < chain->count; state++)
        if (policy[state] != NOWHERE)
            used[policy[state]] = true;
    Components components;
    if (!used || !components_find(model, used, &components))
        return false;
    chain->states = components.order;
    return arcs <= chain->count || components_sort(model, &components);
}

static void fill_rows(Chain *chain, const Model *model, const int64_t *policy, const int32_t *rows, double leak_rate) {
    int64_t filled = 0;
    for (int32_t row = 0; row < chain->count; row++) {
        int64_t choice = policy[chain->states[row]];
        chain->first[row] = chain->middle[row] = filled;
        chain->leaks[row] = 1;
        if (choice == NOWHERE)
            continue;
        chain->leaks[row] = model->choices[choice].ending + leak_rate * model->choices[choice].duration;
        FOR_ARCS (arc, model, choice) {
            int32_t target = rows[model->targets[arc]];
            if (target == row)
                continue;
            int64_t place = target < row ? chain->middle[row]++ : filled;
            if (place < filled) {
                chain->targets[filled] = chain->targets[place];
                chain->chances[filled] = chain->chances[place];
            }
            filled++;
            chain->targets[place] = target;
            chain->chances[place] = model->chances[arc];
        }
    }
    chain->first[chain->count] = filled;
}

static bool fill_pulls(Chain *chain, const Model *model, const int64_t *policy, double pull) {
    chain->pulls = scope_allocate(chain->count, sizeof(double));
    chain->starts = scope_allocate(chain->count, sizeof(double));
    for (int32_t row = 0; chain->pulls && chain->starts && row < chain->count; row++) {
        int32_t state = chain->states[row];
        chain->pulls[row] = policy[state] == NOWHERE ? 0 : pull * model->choices[policy[state]].duration;
        chain->starts[row] = model->states[state].start;
    }
    return chain->pulls && chain->starts;
}

static double chance_of_move(const Chain *chain, int32_t row, int32_t earlier) {
    for (int64_t move = chain->first[row]; move < chain->middle[row]; move++)
        if (chain->targets[move] == earlier)
            return chain->chances[move];
    return 0;
}

/* Eliminates from the last row to the first. Only the diagonal changes. */
static void factorise(const Chain *chain, double relaxation) {
    const bool is_grid = move_count(chain) <= (int64_t)GRID_WIDTH * chain->count;
    double *returning = chain->krylov.image; /* the share of a row's pivot that leads to earlier rows */
    for (int32_t row = chain->count - 1; row >= 0; row--) {
        double down = 0, pivot = chain->leaks[row] + (chain->pulls ? chain->pulls[row] * chain->starts[row] : 0);
        for (int64_t move = chain->first[row]; move < chain->middle[row]; move++)
            down += chain->chances[move];
        for (int64_t move = chain->middle[row]; move < chain->first[row + 1]; move++) {
            int32_t later = chain->targets[move];
            double back = is_grid ? chance_of_move(chain, later, row) * chain->inverse_pivots[later] : 0;
            pivot += chain->chances[move] * fmax(1 - back - relaxation * (returning[later] - back), 1e-13);
        }
        chain->inverse_pivots[row] = 1 / (pivot + down);
        returning[row] = down / (pivot + down);
    }
}

Chain *chain_new(const Model *model, const int64_t *policy, double leak_rate, double pull, Work *work) {
    const int32_t count = model->state_count;
    int64_t arcs = 0;
    for (int32_t state = 0; state < count; state++)
        arcs += policy[state] == NOWHERE ? 0 : model->choices[policy[state]].arc_count;
    Chain *chain = scope_allocate(1, sizeof *chain);
    int32_t *rows = scope_allocate(count, sizeof *rows);
    if (!chain || !rows || !work_spend(work, 8 * (double)(arcs + count)))
        return NULL;
    *chain = (Chain){.count = count,
                     .first = scope_allocate(count + 1, sizeof(int64_t)),
                     .middle = scope_allocate(count, sizeof(int64_t)),
                     .targets = scope_allocate(arcs, sizeof(int32_t)),
                     .chances = scope_allocate(arcs, sizeof(double)),
                     .leaks = scope_allocate(count, sizeof(double)),
                     .inverse_pivots = scope_allocate(count, sizeof(double)),
                     .right = scope_allocate(count, sizeof(double)),
                     .best = scope_allocate(count, sizeof(double)),
                     .krylov = {.system = chain, .count = count}};
    if (!chain->first || !chain->middle || !chain->targets || !chain->chances || !chain->leaks ||
        !chain->inverse_pivots || !chain->right || !chain->best || !krylov_allocate(&chain->krylov) ||
        !order_rows(chain, model, policy, arcs))
        return NULL;
    for (int32_t row = 0; row < count; row++)
        rows[chain->states[row]] = row;
    fill_rows(chain, model, policy, rows, leak_rate);
    if (pull > 0 && !fill_pulls(chain, model, policy, pull))
        return NULL;
    factorise(chain, RELAXATIONS[0]);
    return chain;
}

static inline double gather(const Chain *chain, int64_t from, int64_t to, const double *x) {
    double sum = 0;
    for (int64_t move = from; move < to; move++)
        sum += chain->chances[move] * x[chain->targets[move]];
    return sum;
}

static inline void scatter(const Chain *chain, int64_t from, int64_t to, double amount, double *x) {
    for (int64_t move = from; move < to; move++)
        x[chain->targets[move]] += chain->chances[move] * amount;
}

/* Adds `column` times the product of `row` and x. */
static void add_pull(const Chain *chain, const double *column, const double *row, const double *x, double *out) {
    double product = chain->pulls ? krylov_dot(row, x, chain->count) : 0;
    for (int32_t at = 0; chain->pulls && at < chain->count; at++)
        out[at] += column[at] * product;
}

double chain_start_mean(const Chain *chain) {
    return chain->starts ? krylov_dot(chain->starts, chain->krylov.solution, chain->count) : 0;
}

typedef struct {
    const Chain *chain;
    const double *x;
    double *out;
} Application;

static void apply_to_rows(void *context, int64_t first, int64_t end) {
    const Chain *chain = ((const Application *)context)->chain;
    const double *x = ((const Application *)context)->x;
    double *out = ((const Application *)context)->out;
    for (int64_t row = first; row < end; row++) {
        double here = x[row], sum = chain->leaks[row] * here;
        for (int64_t move = chain->first[row]; move < chain->first[row + 1]; move++)
            sum += chain->chances[move] * (here - x[chain->targets[move]]);
        out[row] = sum;
    }
}

static void apply(const void *system, const double *x, double *out) {
    const Chain *chain = system;
    pool_run_ranges(apply_to_rows, &(Application){chain, x, out}, chain->count, ARC_WORK * (double)move_count(chain));
    add_pull(chain, chain->pulls, chain->starts, x, out);
}

static void precondition(const void *system, const double *in, double *out) {
    const Chain *chain = system;
    for (int32_t row = chain->count - 1; row >= 0; row--)
        out[row] =
            (in[row] + gather(chain, chain->middle[row], chain->first[row + 1], out)) * chain->inverse_pivots[row];
    for (int32_t row = 0; row < chain->count; row++)
        out[row] += gather(chain, chain->first[row], chain->middle[row], out) * chain->inverse_pivots[row];
}

static void apply_forward(const void *system, const double *x, double *out) {
    const Chain *chain = system;
    for (int32_t row = 0; row < chain->count; row++)
        out[row] = chain->leaks[row] * x[row];
    for (int32_t row = 0; row < chain->count; row++) {
        for (int64_t move = chain->first[row]; move < chain->first[row + 1]; move++) {
            out[row] += chain->chances[move] * x[row];
            out[chain->targets[move]] -= chain->chances[move] * x[row];
        }
    }
    add_pull(chain, chain->starts, chain->pulls, x, out);
}

static void precondition_forward(const void *system, const double *in, double *out) {
    const Chain *chain = system;
    memcpy(out, in, (size_t)chain->count * sizeof *out);
    for (int32_t row = chain->count - 1; row >= 0; row--)
        scatter(chain, chain->first[row], chain->middle[row], out[row] * chain->inverse_pivots[row], out);
    for (int32_t row = 0; row < chain->count; row++) {
        out[row] *= chain->inverse_pivots[row];
        scatter(chain, chain->middle[row], chain->first[row + 1], out[row], out);
    }
}

/* Sets the residual of the solution, and returns its largest size. */
static double measure(const Chain *chain) {
    const Krylov *krylov = &chain->krylov;
    double largest = 0, sum = 0;
    krylov->apply(chain, krylov->solution, krylov->residual);
    for (int32_t row = 0; row < chain->count; row++) {
        double size = fabs(krylov->residual[row] = chain->right[row] - krylov->residual[row]);
        largest = size > largest ? size : largest;
        sum += size;
    }
    return isfinite(sum) ? largest : INFINITY;
}

/* With the plain factors and no pull this is slow, but always converges. */
static void smooth(Chain *chain) {
    const Krylov *krylov = &chain->krylov;
    double *pulls = chain->pulls;
    measure(chain);
    chain->pulls = NULL;
    factorise(chain, 0);
    for (int sweep = 0; sweep < SMOOTHING_SWEEPS; sweep++) {
        krylov->precondition(chain, krylov->residual, krylov->step);
        krylov->apply(chain, krylov->step, krylov->image);
        for (int32_t row = 0; row < chain->count; row++) {
            krylov->solution[row] += krylov->step[row];
            krylov->residual[row] -= krylov->image[row];
        }
    }
    chain->pulls = pulls;
}

bool chain_solve(Chain *chain, const double *right, double *values, double tolerance, bool forward, Work *work) {
    Krylov *krylov = &chain->krylov;
    const size_t bytes = (size_t)chain->count * sizeof *values;
    const double pass = (double)move_count(chain) + 4.0 * chain->count;
    krylov->apply = forward ? apply_forward : apply;
    krylov->precondition = forward ? precondition_forward : precondition;
    double gap = 0;
    for (int32_t row = 0; row < chain->count; row++) {
        krylov->residual[row] = chain->right[row] = right[chain->states[row]];
        gap = fmax(gap, fabs(chain->right[row]));
    }
    memset(krylov->solution, 0, bytes);
    for (int restart = 0, setbacks = 0; restart < MAX_RESTARTS && setbacks < MAX_SETBACKS && gap > tolerance;
         restart++) {
        memcpy(chain->best, krylov->solution, bytes);
        int affordable = (int)fmin(ITERATIONS_AT_ONCE, 1 + work->left / (4 * pass));
        if (!work_spend(work, pass * (1 + 4 * krylov_iterate(krylov, tolerance / 2, affordable))))
            return false;
        double reached = measure(chain);
        if (!(reached < gap)) {
            setbacks++;
            memcpy(krylov->solution, chain->best, bytes);
            smooth(chain);
            reached = measure(chain);
            work->left -= 2 * pass * SMOOTHING_SWEEPS;
        }
        if (reached > tolerance && reached > gap / 100)
            factorise(chain, RELAXATIONS[++chain->attempts % COUNT_OF(RELAXATIONS)]);
        gap = reached;
    }
    for (int32_t row = 0; row < chain->count; row++)
        values[chain->states[row]] += krylov->solution[row];
    return true;
}
