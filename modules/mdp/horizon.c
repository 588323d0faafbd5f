/* Backward induction. It stops early once every value grows by the same amount a step (Odoni, 1969). */
#include <float.h>
#include <math.h>
#include <string.h>

#include "core/failure.h"
#include "core/memory.h"
#include "core/pool.h"
#include "core/scope.h"
#include "mdp/criteria.h"

/* Shares of a value: what a new choice must gain, and what the steps that are skipped may change. */
static const double MARGIN = 1e-13, TOLERANCE = 1e-11;

enum { MAX_SWITCHES = 1 << 24 };

typedef struct {
    Switch *items;
    int64_t count, room;
} Switches;

static void release_switches(void *switches) { memory_free(((Switches *)switches)->items); }

static bool add_switch(Switches *switches, Switch added) {
    if (switches->count == switches->room) {
        if (switches->room >= MAX_SWITCHES)
            return fail("the best action changes with the clock more than %d times", MAX_SWITCHES);
        Switch *grown = memory_grow(switches->items, 2 * switches->room + 64, sizeof *grown);
        if (!grown)
            return false;
        switches->items = grown;
        switches->room = 2 * switches->room + 64;
    }
    switches->items[switches->count++] = added;
    return true;
}

static inline double worth(const Model *model, int64_t choice, const double *later) {
    double sum = model->choices[choice].reward;
    FOR_ARCS (arc, model, choice)
        sum += model->chances[arc] * later[model->targets[arc]];
    return sum;
}

/* One step of the induction, which sets `now` and `chosen` from `later` and `policy`. */
typedef struct {
    const Model *model;
    const double *later;
    double *now;
    int64_t *policy, *chosen;
} Sweep;

/* A tie keeps the choice that was best with fewer steps left, which is the quicker way. */
static void choose_in(void *context, int64_t first, int64_t end) {
    const Sweep *sweep = context;
    const Model *model = sweep->model;
    for (int64_t state = first; state < end; state++) {
        const double *next = state == model->hub ? sweep->now : sweep->later;
        const int64_t kept = sweep->chosen[state] = sweep->policy[state];
        double best = worth(model, kept, next), to_beat = best + MARGIN * fabs(best);
        FOR_CHOICES (choice, model, state) {
            double value = choice == kept ? best : worth(model, choice, next);
            if (choice != kept && value > to_beat) {
                to_beat = best = value;
                sweep->chosen[state] = choice;
            }
        }
        sweep->now[state] = best;
    }
}

static bool step_back(Sweep *sweep, int64_t steps_left, Switches *switches) {
    const Model *model = sweep->model;
    const int32_t before_hub = model->hub == NOWHERE ? model->state_count : model->hub;
    pool_run_ranges(choose_in, sweep, before_hub, ARC_WORK * (double)model->arc_count);
    choose_in(sweep, before_hub, model->state_count); /* which needs the others' new values */
    for (int32_t state = 0; state < model->state_count; state++) {
        const int64_t kept = sweep->policy[state], chosen = sweep->chosen[state];
        if (chosen == kept)
            continue;
        sweep->policy[state] = chosen;
        if (steps_left > 1 && !add_switch(switches, (Switch){steps_left, kept, chosen, state}))
            return false;
    }
    return true;
}

bool optimise_horizon(const Model *model, int64_t horizon, Optimum *optimum, Work *work) {
    const int32_t count = model->state_count;
    double *now = scope_allocate_zeros(count, sizeof *now), *later = scope_allocate_zeros(count, sizeof *later);
    int64_t *policy = scope_allocate(count, sizeof *policy), *chosen = scope_allocate(count, sizeof *chosen);
    Switches *switches = scope_adopt(scope_allocate_zeros(1, sizeof *switches), release_switches);
    if (!now || !later || !policy || !chosen || !switches)
        return false;
    for (int32_t state = 0; state < count; state++)
        policy[state] = model->states[state].first_choice;
    bool may_end = false;
    for (int64_t choice = 0; choice < model->choice_count; choice++)
        may_end |= model->choices[choice].ending > 0;

    int64_t steps = 0;
    double least = 0, most = 0, value = 0;
    while (steps < horizon) {
        double *spare = later;
        later = now;
        now = spare;
        if (!work_sweep(work, model) || !step_back(&(Sweep){model, later, now, policy, chosen}, ++steps, switches))
            return false;
        least = may_end ? 0 : INFINITY;
        most = -least;
        for (int32_t state = 0; state < count; state++) {
            double change = now[state] - later[state];
            least = change < least ? change : least;
            most = change > most ? change : most;
        }
        value = model_start_mean(model, now);
        double rest = (double)(horizon - steps);
        if (rest * (most - least) <= TOLERANCE * fabs(value + rest * least))
            break;
    }
    double rest = (double)(horizon - steps), skipped = rest * (least + most) / 2;
    double doubt = rest * (most - least) / 2 + (double)steps * (MARGIN + DBL_EPSILON) * fabs(value + skipped);
    for (int32_t state = 0; state < count; state++)
        now[state] += skipped;
    value += skipped;
    *optimum = (Optimum){value, value - doubt, value + doubt, now, policy, switches->items, switches->count};
    return true;
}

bool horizon_count_uses(const Model *model, int64_t horizon, const Optimum *optimum, double *uses, double *onward,
                        Work *work) {
    const double negligible = 1e-30;
    const int32_t count = model->state_count;
    double *now = scope_allocate(count, sizeof *now), *next = scope_allocate(count, sizeof *next);
    int64_t *policy = scope_allocate(count, sizeof *policy), undone = optimum->switch_count;
    if (!now || !next || !policy)
        return false;
    memcpy(policy, optimum->policy, (size_t)count * sizeof *policy);
    for (int32_t state = 0; state < count; state++)
        next[state] = model->states[state].start;
    for (int64_t steps_left = horizon, arcs = 1; steps_left > 0 && arcs > 0; steps_left--) {
        for (; undone > 0 && optimum->switches[undone - 1].steps_left > steps_left; undone--)
            policy[optimum->switches[undone - 1].state] = optimum->switches[undone - 1].before;
        memcpy(now, next, (size_t)count * sizeof *now);
        memset(next, 0, (size_t)count * sizeof *next);
        arcs = 0;
        for (int32_t turn = 0; turn < count; turn++) {
            int32_t state = count - 1 - turn; /* the hub first, which passes its share on within the step */
            if (now[state] < negligible)
                continue;
            double *into = state == model->hub ? now : next;
            FOR_ARCS (arc, model, policy[state])
                into[model->targets[arc]] += now[state] * model->chances[arc];
            arcs += model->choices[policy[state]].arc_count;
            uses[policy[state]] += now[state];
            onward[policy[state]] += steps_left > 1 ? now[state] : 0;
        }
        if (!work_spend(work, (double)(arcs + count)))
            return false;
    }
    return true;
}
