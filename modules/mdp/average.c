/* Reward per unit of time.
 *
 * For any values at all, a policy's rate is a mean of (reward + drift of the values) / duration over the choices that
 * it takes. The least and the greatest of those bracket the optimum, and meet if it is the same from every state. If it
 * is not, each closed set of states is solved alone, and then the way to the best of them (Ashok and others, 2017). */
#include <math.h>
#include <string.h>

#include "core/failure.h"
#include "core/scope.h"
#include "mdp/components.h"
#include "mdp/criteria.h"
#include "mdp/iteration.h"

/* Shares of the rate's size: the bracket that is aimed at, and the widest that rounding may leave. */
static const double TOLERANCE = 1e-10, WIDEST_BRACKET = 1e-5;

/* The leak in a step of mean duration: at first, its fall from one stage to the next, and at last. */
static const double FIRST_LEAK = 3e-2, LEAK_FALL = 0.03, LAST_LEAK = 1e-9;

/* The bracket holds for the policies that take, on average, at most so many steps of no duration in a row. */
static const double MOST_INSTANT_STEPS = 1000;

typedef struct {
    double shortest, mean_duration; /* of the choices that take time */
    double typical_rate;
} Sizes;

static Sizes sizes_of(const Model *model) {
    double shortest = INFINITY, time = 0, reward = 0, timed = 0;
    for (const Choice *choice = model->choices; choice < model->choices + model->choice_count; choice++) {
        reward += fabs(choice->reward);
        time += choice->duration;
        timed += choice->duration > 0;
        shortest = choice->duration > 0 ? fmin(shortest, choice->duration) : shortest;
    }
    return (Sizes){shortest, time / timed, reward / time};
}

/* Returns the part of the bracket's width that comes of steps with no duration. */
static double bracket(const Iteration *iteration, double shortest, Optimum *optimum) {
    const Model *model = iteration->model;
    double low = INFINITY, high = -INFINITY, instant_low = 0, instant_high = 0;
    for (int32_t state = 0; state < model->state_count; state++) {
        FOR_CHOICES (choice, model, state) {
            if (!iteration->usable[choice] || iteration->policy[state] == NOWHERE)
                continue;
            const Choice *made = &model->choices[choice];
            const bool taken = choice == iteration->policy[state];
            double earned = made->reward + model_drift(model, state, choice, iteration->values);
            if (made->duration > 0) {
                high = fmax(high, earned / made->duration);
                low = taken ? fmin(low, earned / made->duration) : low;
            } else {
                double noise = iteration_noise(iteration, state); /* the weight below would make much of it */
                instant_high = fmax(instant_high, earned - noise);
                instant_low = taken ? fmin(instant_low, earned + noise) : instant_low;
            }
        }
    }
    double weight = MOST_INSTANT_STEPS / shortest;
    *optimum = (Optimum){(low + high) / 2, low + weight * instant_low, high + weight * instant_high, iteration->values,
                         iteration->policy};
    return weight * (instant_high - instant_low);
}

/* Takes the values as the next anchor, and the rate that they imply at the start as the next gain. */
static void move_anchor(Iteration *iteration) {
    const Model *model = iteration->model;
    double level = model_start_mean(model, iteration->values);
    iteration->gain += iteration->leak_rate * level;
    for (int32_t state = 0; state < model->state_count; state++)
        iteration->anchor[state] = iteration->values[state] -= level;
}

/* Narrows the bracket as far as it goes. `closed` tells whether that was far enough. */
static bool optimise_one_rate(const Model *model, Optimum *optimum, bool *closed, Work *work) {
    Iteration iteration;
    if (!iteration_begin(&iteration, model, true, work))
        return false;
    for (int32_t state = 0; state < model->state_count; state++)
        if (model->states[state].start > 0 && iteration.policy[state] == NOWHERE)
            return fail("time may stand still for ever, so there is no rate");
    const Sizes sizes = sizes_of(model);
    double width = sizes.typical_rate, size = width, instant = 0;
    double leak = FIRST_LEAK;
    iteration.pull = 1 / sizes.mean_duration;
    if (!iteration_warm_up(&iteration, 1e-3 * TOLERANCE * size))
        return false;
    move_anchor(&iteration);
    for (bool gaining = true; gaining;) {
        iteration.leak_rate = leak / sizes.mean_duration;
        double goal = fmax(width * fmax(leak, 1e-4), TOLERANCE * size / 8) * sizes.shortest;
        if (!iteration_settle(&iteration, instant > 0 ? goal / MOST_INSTANT_STEPS : goal, true))
            return false;
        move_anchor(&iteration);
        instant = bracket(&iteration, sizes.shortest, optimum);
        size = fabs(optimum->value) + 1e-3 * sizes.typical_rate;
        double before = width;
        width = optimum->high - optimum->low;
        *closed = width <= WIDEST_BRACKET * size;
        gaining = width > TOLERANCE * size && (width < before / 2 || (leak > LAST_LEAK && !*closed));
        leak = fmax(leak * LEAK_FALL, LAST_LEAK);
        width = gaining ? fmin(width, width - instant + sizes.typical_rate) : width;
    }
    for (int32_t state = 0; state < model->state_count; state++)
        if (iteration.policy[state] == NOWHERE)
            iteration.values[state] = -INFINITY;
    return *closed || instant < width / 2 || fail("a policy can earn without end while no time passes");
}

/* What is known of the closed sets. Each array has an entry for each state. */
typedef struct {
    Components components;
    bool *stays;         /* by choice */
    int32_t *places;     /* within its component */
    double *rates;       /* NaN for a state that is in no set in which time passes */
    double below, above; /* the most by which a set's true rate may differ */
    Optimum within;      /* the values and the policy of staying */
} ClosedSets;

static Model *closed_set_model(const Model *model, const ClosedSets *sets, const int32_t *members, int32_t count) {
    Model *part = model_in_scope(model->actions, count);
    for (int32_t place = 0; part && place < count; place++) {
        FOR_CHOICES (choice, model, members[place]) {
            if (!sets->stays[choice])
                continue;
            FOR_ARCS (arc, model, choice)
                if (!model_add_arc(part, sets->places[model->targets[arc]], model->chances[arc]))
                    return NULL;
            Choice copy = model->choices[choice];
            copy.action = (int32_t)(choice - model->states[members[place]].first_choice);
            if (!model_add_choice(part, place, copy))
                return NULL;
        }
    }
    if (part)
        part->states[0].start = 1;
    return part;
}

static bool solve_closed_set(const Model *model, ClosedSets *sets, const int32_t *members, int32_t count, Work *work) {
    bool timed = false, closed = false;
    for (int32_t place = 0; place < count; place++) {
        sets->places[members[place]] = place;
        sets->rates[members[place]] = NAN;
        FOR_CHOICES (choice, model, members[place])
            timed |= sets->stays[choice] && model->choices[choice].duration > 0;
    }
    if (!timed)
        return true;
    size_t mark = scope_mark();
    const Model *part = closed_set_model(model, sets, members, count);
    Optimum optimum;
    if (!part || !optimise_one_rate(part, &optimum, &closed, work))
        return false;
    if (!closed)
        return fail("the values did not settle: a rate is between %g and %g", optimum.low, optimum.high);
    sets->below = fmax(sets->below, optimum.value - optimum.low);
    sets->above = fmax(sets->above, optimum.high - optimum.value);
    for (int32_t place = 0; place < count; place++) {
        int32_t state = members[place];
        sets->rates[state] = optimum.value;
        sets->within.values[state] = optimum.values[place];
        sets->within.policy[state] = model->states[state].first_choice + part->choices[optimum.policy[place]].action;
    }
    scope_release(mark);
    return true;
}

/* The same choices for nothing, and after them one that ends with the rate of the state's closed set. */
static Model *settling_model(const Model *model, const ClosedSets *sets) {
    Model *settling = model_in_scope(model->actions, model->state_count);
    for (int32_t state = 0; settling && state < model->state_count; state++) {
        settling->states[state].start = model->states[state].start;
        FOR_CHOICES (choice, model, state) {
            FOR_ARCS (arc, model, choice)
                if (!model_add_arc(settling, model->targets[arc], model->chances[arc]))
                    return NULL;
            if (!model_add_choice(settling, state, (Choice){.duration = 1}))
                return NULL;
        }
        if (!isnan(sets->rates[state]) && !model_add_choice(settling, state, (Choice){sets->rates[state], 1, 1}))
            return NULL;
    }
    return settling;
}

static bool optimise_several_rates(const Model *model, Optimum *optimum, Work *work) {
    const int32_t count = model->state_count;
    ClosedSets sets = {.stays = scope_allocate(model->choice_count, sizeof(bool)),
                       .places = scope_allocate(count, sizeof(int32_t)),
                       .rates = scope_allocate(count, sizeof(double)),
                       .within = {.values = scope_allocate_zeros(count, sizeof(double)),
                                  .policy = scope_allocate(count, sizeof(int64_t))}};
    bool *kept = scope_allocate_zeros(count, sizeof *kept); /* by component */
    if (!sets.stays || !sets.places || !sets.rates || !sets.within.values || !sets.within.policy || !kept ||
        !components_find_closed(model, sets.stays, &sets.components, work))
        return false;
    const int32_t *order = sets.components.order, *component = sets.components.of;
    for (int32_t first = 0, last = 0; first < count; first = last) {
        while (last < count && component[order[last]] == component[order[first]])
            last++;
        if (!solve_closed_set(model, &sets, order + first, last - first, work))
            return false;
    }
    const Model *settling = settling_model(model, &sets);
    if (!settling || !optimise_total(settling, LONGEST_EPISODE, optimum, work))
        return false;
    for (int32_t state = 0; state < count; state++)
        if (optimum->policy[state] != NOWHERE && settling->choices[optimum->policy[state]].ending > 0)
            kept[component[state]] = true;
    for (int32_t state = 0; state < count; state++) {
        int64_t *choice = &optimum->policy[state];
        if (*choice == NOWHERE)
            continue;
        *choice += model->states[state].first_choice - settling->states[state].first_choice;
        *choice = kept[component[state]] ? sets.within.policy[state] : *choice;
        optimum->values[state] = sets.within.values[state];
    }
    optimum->low -= sets.below;
    optimum->high += sets.above;
    return true;
}

bool optimise_average(const Model *model, Optimum *optimum, Work *work) {
    bool closed = false;
    size_t mark = scope_mark();
    if (!optimise_one_rate(model, optimum, &closed, work))
        return false;
    if (closed)
        return true;
    scope_release(mark);
    return optimise_several_rates(model, optimum, work);
}
