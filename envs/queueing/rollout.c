#include "envs/queueing/rollout.h"

#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/memory.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/operations.h"

enum {
    TASK_RUNS = 8,
    STEPS_BETWEEN_CHECKS = 1 << 16,
    MAX_KEPT_STATES = 1 << 18, /* without a record, the set starts afresh beyond this */
    MAX_FIGURES = 1024,
    /* With few classes a run soon meets the states around a new one, so a short question is filled up with them. */
    MAX_CLASSES_TO_LOOK_AHEAD = 4,
    QUESTION_ROWS = 256,
};

static const float ROUNDING = 1e-4F; /* probabilities that add up to this near 1 leave no chance of idling */

static void release_rollout(void *object) {
    Rollout *rollout = object;
    memory_free(rollout->probabilities);
    memory_free(rollout->figures);
    memory_free(rollout->sums);
    memory_free(rollout);
}

Rollout *rollout_new(const Network *network, Runs runs, RolloutSettings settings) {
    Rollout *rollout = scope_adopt(memory_allocate_zeros(1, sizeof *rollout), release_rollout);
    Network *copy = scope_allocate(1, network_size(network)); /* Lua runs meanwhile, and might close the original */
    if (!rollout || !copy)
        return NULL;
    int64_t copies = runs.count;
    Shape record = SHAPE(settings.records ? settings.length + 1 : 0, copies);
    *rollout = (Rollout){settings, memcpy(copy, network, network_size(network)), .runs = runs};
    if (!shape_check(&record) || !(rollout->visits = scope_allocate(shape_count(&record), sizeof(int32_t))) ||
        !(rollout->places = scope_allocate(copies, sizeof(Place))) || !(rollout->set = state_set_new(copy, 4096)))
        return NULL;
    int64_t decisions = settings.records && settings.skip > 1 ? divide_up(settings.length, settings.skip) : 0;
    if (!(rollout->picks = scope_allocate(copies * network->stations, sizeof(int32_t))) ||
        !(rollout->actions = scope_allocate_zeros(decisions * copies * network->stations, sizeof(int64_t))))
        return NULL;
    for (int64_t i = 0; i < copies; i++) {
        uint64_t fingerprint = state_fingerprint(network, runs.jobs + i * network->classes);
        /* What comes before the first visit to the empty state is no cycle. */
        rollout->places[i] = (Place){fingerprint, UNKNOWN_STATE, .cycles = -(fingerprint != 0)};
    }
    return rollout;
}

static bool has_ended(const Rollout *rollout, const Place *place) {
    return place->done == rollout->settings.length ||
           (rollout->settings.cycles > 0 && place->cycles == rollout->settings.cycles);
}

static void add_figures(const Rollout *rollout, int64_t index, int32_t state, int64_t steps) {
    const int64_t count = rollout->figure_count;
    for (int64_t i = 0; i < count; i++)
        rollout->sums[index * count + i] += (double)steps * rollout->figures[state * count + i];
}

INLINED void decide(const Rollout *rollout, int64_t index, const Place *place, Stream *choices) {
    const Network *network = rollout->network;
    const float *chance = rollout->probabilities + (int64_t)place->state * (1 + network->activity_count) + 1;
    const int64_t row = place->done / rollout->settings.skip * rollout->runs.count + index;
    for (int station = 0; station < network->stations; station++) {
        int pick = OUTSIDE, first = network->first_activity[station];
        float left = draw_choice(choices);
        for (int i = first; i < network->first_activity[station + 1] && left >= 0; i++) {
            pick = chance[i] > 0 ? i : pick;
            left -= chance[i];
        }
        pick = left < ROUNDING ? pick : OUTSIDE;
        rollout->picks[index * network->stations + station] = pick;
        if (rollout->settings.records && rollout->settings.skip > 1)
            rollout->actions[row * network->stations + station] = pick == OUTSIDE ? 0 : pick - first + 1;
    }
}

typedef struct {
    const Network *network;
    const int32_t *jobs, *picks;
    bool fresh; /* the picks were made in this very state */
} Picks;

/* After the step of a decision, a station whose pick has nothing to serve takes its first possible activity. */
INLINED bool is_picked(void *policy, int activity) {
    if (activity == OUTSIDE)
        return true;
    const Picks *held = policy;
    const Network *network = held->network;
    const int32_t *jobs = held->jobs;
    int station = network->activities[activity].station, pick = held->picks[station];
    if (held->fresh || (pick != OUTSIDE && activity_is_possible(&network->activities[pick], jobs)))
        return pick == activity;
    for (pick = network->first_activity[station]; pick < activity; pick++)
        if (activity_is_possible(&network->activities[pick], jobs))
            return false;
    return activity_is_possible(&network->activities[activity], jobs);
}

/* One step of a run that holds its picks or counts cycles. */
INLINED const Event *step_by_decisions(const Rollout *rollout, int64_t index, const Place *place, Stream *events,
                                       Stream *choices) {
    const Network *network = rollout->network;
    Picks picks = {network, rollout->runs.jobs + index * network->classes, rollout->picks + index * network->stations,
                   place->done % rollout->settings.skip == 0};
    if (picks.fresh)
        decide(rollout, index, place, choices);
    return chain_step(network, events, is_picked, &picks);
}

/* Steps one run until it ends, meets a new state, or has had its turn. */
INLINED void advance_run(const Rollout *rollout, int64_t index, bool by_decisions) {
    const Network *network = rollout->network;
    const StateSet set = *rollout->set;
    const RolloutSettings settings = rollout->settings;
    int32_t *jobs = rollout->runs.jobs + index * network->classes;
    int32_t *visits = settings.records ? rollout->visits + index * (settings.length + 1) : NULL;
    Place place = rollout->places[index];
    Stream events = rollout->runs.events[index], choices = rollout->runs.choices[index];
    int64_t taken = rollout->runs.steps[index];
    for (int64_t limit = taken + STEPS_BETWEEN_CHECKS; place.state != UNKNOWN_STATE;) {
        if (visits)
            visits[place.done] = place.state;
        if (has_ended(rollout, &place) || taken == limit)
            break;
        const Chances policy = {rollout->probabilities + (int64_t)place.state * (1 + network->activity_count),
                                &choices};
        int64_t steps = 1, most = limit - taken;
        if (!settings.by_moves) /* a record then has every step */
            most = visits ? 1 : smaller(most, settings.length - place.done);
        const Event *event = by_decisions ? step_by_decisions(rollout, index, &place, &events, &choices)
                                          : chain_wait(network, &events, policy, most, &steps);
        add_figures(rollout, index, place.state, steps);
        taken += steps;
        place.done += settings.by_moves ? event != NULL : steps;
        if (event) {
            event_apply(event, jobs, 1);
            place.fingerprint += event->shift;
            place.state = state_set_find(&set, place.fingerprint);
        }
        place.cycles += by_decisions && place.fingerprint == 0 && place.done % settings.skip == 0;
    }
    rollout->places[index] = place;
    rollout->runs.events[index] = events;
    rollout->runs.choices[index] = choices;
    rollout->runs.steps[index] = taken;
}

static void advance_runs(void *context, int64_t task, int thread) {
    (void)thread;
    const Rollout *rollout = context;
    for (int64_t i = task * TASK_RUNS; i < smaller(rollout->runs.count, (task + 1) * TASK_RUNS); i++) {
        if (rollout->settings.skip > 1 || rollout->settings.cycles > 0) /* each gets a loop of its own */
            advance_run(rollout, i, true);
        else
            advance_run(rollout, i, false);
    }
}

static bool admit_new_states(Rollout *rollout) {
    StateSet *set = rollout->set;
    bool afresh = !rollout->settings.records && set->count > MAX_KEPT_STATES;
    if (afresh) {
        state_set_clear(set);
        rollout->supplied = 0;
    }
    for (int64_t i = 0; i < rollout->runs.count; i++) {
        Place *place = &rollout->places[i];
        if (place->state == UNKNOWN_STATE || afresh)
            place->state = state_set_add(set, rollout->runs.jobs + i * rollout->network->classes, place->fingerprint);
        if (place->state == UNKNOWN_STATE)
            return false;
    }
    int32_t wanted = rollout->supplied + (rollout->network->classes <= MAX_CLASSES_TO_LOOK_AHEAD ? QUESTION_ROWS : 0);
    for (int32_t i = rollout->supplied; i < set->count && set->count < wanted; i++)
        if (!state_set_add_neighbours(set, i, NULL))
            return false;
    return true;
}

bool rollout_advance(Rollout *rollout, const int32_t **states, int64_t *rows) {
    enum { WORK_OF_A_STEP = 200 }; /* in the pool's unit */
    int64_t tasks = divide_up(rollout->runs.count, TASK_RUNS);
    for (bool unfinished = true; unfinished;) {
        int64_t steps = 0;
        for (int64_t i = 0; i < rollout->runs.count; i++)
            steps -= rollout->runs.steps[i];
        pool_run(advance_runs, rollout, tasks, pool_width(tasks, WORK_OF_A_STEP * (double)rollout->recent_steps));
        unfinished = false;
        for (int64_t i = 0; i < rollout->runs.count; i++) {
            steps += rollout->runs.steps[i];
            unfinished |= !has_ended(rollout, &rollout->places[i]);
        }
        rollout->recent_steps = steps;
        if (!interrupt_check() || !admit_new_states(rollout))
            return false;
        unfinished &= rollout->set->count == rollout->supplied;
    }
    *states = state_set_jobs(rollout->set, rollout->supplied);
    *rows = rollout->set->count - rollout->supplied;
    return true;
}

static bool make_room(Rollout *rollout) {
    int32_t room = rollout->set->capacity;
    if (room == rollout->room)
        return true;
    float *probabilities =
        memory_grow(rollout->probabilities, room, (1 + rollout->network->activity_count) * sizeof(float));
    if (!probabilities)
        return false;
    rollout->probabilities = probabilities;
    double *figures = memory_grow(rollout->figures, room * rollout->figure_count, sizeof *figures);
    if (!figures)
        return false;
    rollout->figures = figures;
    rollout->room = room;
    return true;
}

bool rollout_supply(Rollout *rollout, Tensor *probabilities, Tensor *figures) {
    const int64_t first = rollout->supplied, rows = rollout->set->count - first,
                  width = rollout->network->activity_count;
    if (!rollout->sums) {
        rollout->figure_count = figures ? smaller(tensor_last_size(figures), MAX_FIGURES) : 0;
        rollout->sums = memory_allocate_zeros(rollout->runs.count * rollout->figure_count, sizeof(double));
    }
    probabilities = network_read_probabilities(rollout->network, probabilities,
                                               state_set_jobs(rollout->set, rollout->supplied), rows);
    if (!rollout->sums || !probabilities || !make_room(rollout))
        return false;
    for (int64_t row = 0; row < rows; row++) {
        float *kept = rollout->probabilities + (first + row) * (1 + width);
        kept[0] = 1;
        for (int64_t i = 0; i < width; i++)
            kept[1 + i] = ((const float *)probabilities->data)[row * width + i];
    }
    if (rollout->figure_count > 0) {
        if (!figures)
            return fail("expected figures for every state, got nothing");
        if (!tensor_check_shape(figures, "the figures", SHAPE(rows, rollout->figure_count)) ||
            !(figures = tensor_packed(figures, FLOAT64)))
            return false;
        memcpy(rollout->figures + first * rollout->figure_count, figures->data,
               (size_t)tensor_count(figures) * sizeof(double));
    }
    rollout->supplied = rollout->set->count;
    return true;
}

bool rollout_record(const Rollout *rollout, Tensor **states, Tensor **probabilities, Tensor **visits) {
    const int64_t known = rollout->set->count, width = rollout->network->activity_count;
    int64_t times = 1;
    for (int64_t i = 0; i < rollout->runs.count; i++)
        times = larger(times, rollout->places[i].done + 1);
    Tensor *visited = tensor_empty(INT64, SHAPE(known));
    int32_t *renumbered = scope_allocate_zeros(known, sizeof *renumbered), count = 0;
    *visits = tensor_empty(INT64, SHAPE(times, rollout->runs.count));
    if (!visited || !renumbered || !*visits)
        return false;
    int64_t *position = (*visits)->data, *original = visited->data;
    for (int64_t time = 0; time < times; time++) {
        for (int64_t i = 0; i < rollout->runs.count; i++) {
            int32_t state =
                rollout->visits[i * (rollout->settings.length + 1) + smaller(time, rollout->places[i].done)];
            if (!renumbered[state]) {
                original[count] = state + 1;
                renumbered[state] = ++count;
            }
            *position++ = renumbered[state];
        }
    }
    visited = tensor_narrow(visited, 0, 0, count);
    *states = tensor_index_select(network_observations(rollout->network, rollout->set->jobs, known), 0, visited);
    Tensor *kept = tensor_from(FLOAT32, SHAPE(known, 1 + width), rollout->probabilities);
    *probabilities = tensor_index_select(tensor_narrow(kept, 1, 1, width), 0, visited);
    return *states && *probabilities;
}
