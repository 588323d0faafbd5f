#include "mdp/iteration.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "core/pool.h"
#include "core/scope.h"
#include "mdp/chain.h"

/* A policy is evaluated only as closely as the next improvement needs, and more closely as the rounds go by. */
static const double FIRST_ACCURACY = 0.03, TIGHTENING = 0.7, LAST_ACCURACY = 1e-6;

/* A step of value iteration that is a little short of the shortest duration breaks any period (Schweitzer, 1971). */
static const double DAMPING = 0.9;

enum { MAX_IDLE_ROUNDS = 4, SWEEPS_TO_HALVE = 8 };

static bool may_stop(const Iteration *iteration, int64_t choice) {
    const Choice *made = &iteration->model->choices[choice];
    return made->ending > 0 || (iteration->timed && made->duration > 0);
}

static bool index_inward(Iteration *iteration) {
    const Model *model = iteration->model;
    int64_t arcs = 0;
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        arcs += may_stop(iteration, choice) ? 0 : model->choices[choice].arc_count;
    if (arcs == 0)
        return true;
    int64_t *first = iteration->first_inward = scope_allocate_zeros(model->state_count + 1, sizeof *first);
    iteration->inward = scope_allocate(arcs, sizeof *iteration->inward);
    iteration->owners = scope_allocate(model->choice_count, sizeof *iteration->owners);
    if (!first || !iteration->inward || !iteration->owners)
        return false;
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        if (!may_stop(iteration, choice))
            FOR_ARCS (arc, model, choice)
                first[model->targets[arc]]++;
    for (int32_t state = 0; state < model->state_count; state++)
        first[state + 1] += first[state];
    for (int32_t state = 0; state < model->state_count; state++) {
        FOR_CHOICES (choice, model, state) {
            iteration->owners[choice] = state;
            if (!may_stop(iteration, choice))
                FOR_ARCS (arc, model, choice)
                    iteration->inward[--first[model->targets[arc]]] = choice;
        }
    }
    return true;
}

/* Marks the states from which the policy may stop. If `choosing`, it first takes any usable choice that lets it. */
static bool mark_stopping(Iteration *iteration, bool choosing) {
    const Model *model = iteration->model;
    int32_t queued = 0;
    for (int32_t state = 0; state < model->state_count; state++) {
        int64_t *taken = &iteration->policy[state];
        if (choosing) {
            *taken = NOWHERE;
            FOR_CHOICES (choice, model, state)
                if (*taken == NOWHERE && iteration->usable[choice] && may_stop(iteration, choice))
                    *taken = choice;
        }
        iteration->stops[state] = *taken != NOWHERE && may_stop(iteration, *taken);
        if (iteration->stops[state])
            iteration->queue[queued++] = state;
    }
    for (int32_t next = 0; iteration->first_inward && next < queued; next++) {
        const int64_t *first = iteration->first_inward + iteration->queue[next];
        for (int64_t at = first[0]; at < first[1]; at++) {
            int64_t choice = iteration->inward[at];
            int32_t state = iteration->owners[choice];
            if (iteration->stops[state] || !(choosing ? iteration->usable[choice] : iteration->policy[state] == choice))
                continue;
            iteration->policy[state] = choice;
            iteration->stops[state] = true;
            iteration->queue[queued++] = state;
        }
    }
    return work_sweep(iteration->work, model);
}

static bool drop_unsafe_choices(const Iteration *iteration) {
    const Model *model = iteration->model;
    bool dropped = false;
    for (int64_t choice = 0; choice < model->choice_count; choice++) {
        FOR_ARCS (arc, model, choice) {
            if (iteration->usable[choice] && !iteration->stops[model->targets[arc]]) {
                iteration->usable[choice] = false;
                dropped = true;
            }
        }
    }
    return dropped;
}

bool iteration_begin(Iteration *iteration, const Model *model, bool timed, Work *work) {
    const int32_t count = model->state_count;
    *iteration = (Iteration){.model = model,
                             .work = work,
                             .timed = timed,
                             .values = scope_allocate_zeros(count, sizeof(double)),
                             .anchor = scope_allocate_zeros(count, sizeof(double)),
                             .residuals = scope_allocate_zeros(count, sizeof(double)),
                             .policy = scope_allocate(count, sizeof(int64_t)),
                             .earlier = scope_allocate(count, sizeof(int64_t)),
                             .usable = scope_allocate(model->choice_count, sizeof(bool)),
                             .queue = scope_allocate(count, sizeof(int32_t)),
                             .stops = scope_allocate(count, sizeof(bool))};
    if (!iteration->values || !iteration->anchor || !iteration->residuals || !iteration->policy ||
        !iteration->earlier || !iteration->usable || !iteration->queue || !iteration->stops || !index_inward(iteration))
        return false;
    memset(iteration->usable, true, (size_t)model->choice_count);
    do {
        if (!mark_stopping(iteration, true))
            return false;
    } while (drop_unsafe_choices(iteration));
    memcpy(iteration->earlier, iteration->policy, (size_t)count * sizeof(int64_t));
    return true;
}

double iteration_noise(const Iteration *iteration, int32_t state) {
    const Choice *choice = &iteration->model->choices[iteration->policy[state]];
    return 4 * DBL_EPSILON *
           (fabs(iteration->values[state]) + fabs(choice->reward) + fabs(iteration->gain) * choice->duration);
}

static double residual_of(const Iteration *iteration, int32_t state, int64_t choice) {
    const Choice *made = &iteration->model->choices[choice];
    double rate = iteration->gain + iteration->leak_rate * (iteration->values[state] - iteration->anchor[state]);
    return made->reward - rate * made->duration + model_drift(iteration->model, state, choice, iteration->values);
}

bool iteration_make_stop(Iteration *iteration) {
    if (iteration->first_inward && !mark_stopping(iteration, false))
        return false;
    for (int32_t state = 0; iteration->first_inward && state < iteration->model->state_count; state++) {
        if (!iteration->stops[state] && iteration->policy[state] != NOWHERE) {
            iteration->policy[state] = iteration->earlier[state];
            iteration->residuals[state] = residual_of(iteration, state, iteration->policy[state]);
        }
    }
    memcpy(iteration->earlier, iteration->policy, (size_t)iteration->model->state_count * sizeof(int64_t));
    return true;
}

typedef struct {
    const Iteration *iteration;
    double margin;
} Improvement;

static void improve_some(void *context, int64_t first, int64_t end) {
    const Iteration *iteration = ((const Improvement *)context)->iteration;
    const double margin = ((const Improvement *)context)->margin;
    const Model *model = iteration->model;
    for (int32_t state = (int32_t)first; state < end; state++) {
        const int64_t kept = iteration->policy[state];
        if (kept == NOWHERE)
            continue;
        iteration->residuals[state] = residual_of(iteration, state, kept);
        double to_beat = iteration->residuals[state] + margin + iteration_noise(iteration, state);
        FOR_CHOICES (choice, model, state) {
            double residual =
                choice != kept && iteration->usable[choice] ? residual_of(iteration, state, choice) : -INFINITY;
            if (residual > to_beat) {
                to_beat = iteration->residuals[state] = residual;
                iteration->policy[state] = choice;
            }
        }
    }
}

/* A state keeps its choice unless another is better by more than `margin`. */
static void improve(const Iteration *iteration, double margin) {
    const Model *model = iteration->model;
    pool_run_ranges(improve_some, &(Improvement){iteration, margin}, model->state_count,
                    ARC_WORK * (double)model->arc_count);
}

bool iteration_warm_up(Iteration *iteration, double goal) {
    const Model *model = iteration->model;
    double shortest = INFINITY, most_ending = 0, checked = INFINITY;
    for (const Choice *choice = model->choices; choice < model->choices + model->choice_count; choice++) {
        shortest = fmin(shortest, choice->duration);
        most_ending = fmax(most_ending, choice->ending);
    }
    for (int sweep = 0; !iteration->first_inward && shortest > 0; sweep++) {
        improve(iteration, 0);
        if (!work_sweep(iteration->work, model))
            return false;
        double least = INFINITY, most = -INFINITY;
        for (int32_t state = 0; state < model->state_count; state++) {
            double rate = iteration->residuals[state] /= model->choices[iteration->policy[state]].duration;
            least = rate < least ? rate : least;
            most = rate > most ? rate : most;
        }
        bool slow = sweep % SWEEPS_TO_HALVE == 0 && !(most - least < checked / 2);
        if (slow || most - least <= goal)
            break;
        checked = sweep % SWEEPS_TO_HALVE == 0 ? most - least : checked;
        /* The part that all residuals share would take longest, and is done at once (MacQueen, 1966). */
        double shared = (least + most) / 2, shift = iteration->timed ? 0 : shared / most_ending;
        iteration->gain += iteration->timed ? shared : 0;
        for (int32_t state = 0; state < model->state_count; state++)
            iteration->values[state] += DAMPING * shortest * (iteration->residuals[state] - shared) + shift;
    }
    return true;
}

/* Clears the residuals that rounding explains, and returns the largest of the others. */
static double largest_residual(const Iteration *iteration) {
    double largest = 0;
    for (int32_t state = 0; state < iteration->model->state_count; state++) {
        double *residual = &iteration->residuals[state];
        if (iteration->policy[state] == NOWHERE || fabs(*residual) <= iteration_noise(iteration, state))
            *residual = 0;
        largest = fmax(largest, fabs(*residual));
    }
    return largest;
}

bool iteration_settle(Iteration *iteration, double goal, bool must_stop) {
    const Model *model = iteration->model;
    const size_t start = scope_mark(), bytes = (size_t)model->state_count * sizeof(int64_t);
    int64_t *evaluated = scope_allocate(model->state_count, sizeof *evaluated);
    if (!evaluated)
        return false;
    const size_t before_chain = scope_mark();
    Chain *chain = NULL;
    double accuracy = FIRST_ACCURACY, least = INFINITY;
    for (int idle_rounds = 0;;) {
        improve(iteration, goal / 2);
        if (!work_sweep(iteration->work, model) || (must_stop && !iteration_make_stop(iteration)))
            return false;
        double largest = largest_residual(iteration);
        bool changed = !chain || memcmp(evaluated, iteration->policy, bytes) != 0;
        bool helped = largest < least * 0.9 || (changed && largest > 1e3 * goal);
        idle_rounds = helped ? 0 : idle_rounds + 1;
        least = changed && helped ? largest : fmin(least, largest);
        if (largest <= goal || idle_rounds > (changed ? MAX_IDLE_ROUNDS : 1))
            break;
        if (changed) {
            scope_release(before_chain);
            memcpy(evaluated, iteration->policy, bytes);
            chain = chain_new(model, iteration->policy, iteration->leak_rate, iteration->pull, iteration->work);
        }
        double tolerance = fmax(goal / 4, largest * (changed ? accuracy : accuracy / 100));
        if (!chain || !chain_solve(chain, iteration->residuals, iteration->values, tolerance, false, iteration->work))
            return false;
        iteration->gain += iteration->pull * chain_start_mean(chain);
        accuracy = fmax(accuracy * TIGHTENING, LAST_ACCURACY);
    }
    scope_release(start);
    return true;
}
