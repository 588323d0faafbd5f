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

static void release_rollout(void *object) {
    Rollout *rollout = object;
    memory_free(rollout->probabilities);
    memory_free(rollout->figures);
    memory_free(rollout->sums);
    memory_free(rollout);
}

Rollout *rollout_new(const Network *network, Tensor *starts, RolloutSettings settings) {
    Rollout *rollout = scope_adopt(memory_allocate_zeros(1, sizeof *rollout), release_rollout);
    Network *copy = scope_allocate(1, network_size(network)); /* Lua runs meanwhile, and might close the original */
    int32_t *jobs = network_read_states(network, starts);
    if (!rollout || !copy || !jobs)
        return NULL;
    int64_t copies = starts->shape.size[0];
    Shape record = SHAPE(settings.records ? settings.length + 1 : 0, copies);
    *rollout = (Rollout){settings, memcpy(copy, network, network_size(network)), .copies = copies, .jobs = jobs};
    if (!shape_check(&record) || !(rollout->visits = scope_allocate(shape_count(&record), sizeof(int32_t))) ||
        !(rollout->runs = scope_allocate(copies, sizeof(Run))) || !(rollout->set = state_set_new(copy, 4096)))
        return NULL;
    for (int64_t i = 0; i < copies; i++)
        rollout->runs[i] =
            (Run){.fingerprint = state_fingerprint(network, jobs + i * network->classes), .state = UNKNOWN_STATE};
    return rollout;
}

/* Steps one run until it ends, meets a new state, or has had its turn. */
static void advance_run(const Rollout *rollout, int64_t index) {
    const Network *network = rollout->network;
    const StateSet set = *rollout->set;
    const RolloutSettings settings = rollout->settings;
    const int64_t width = 1 + network->activity_count, figure_count = rollout->figure_count;
    int32_t *jobs = rollout->jobs + index * network->classes;
    int32_t *visits = settings.records ? rollout->visits + index * (settings.length + 1) : NULL;
    Run run = rollout->runs[index];
    for (int64_t limit = run.steps + STEPS_BETWEEN_CHECKS; run.state != UNKNOWN_STATE;) {
        const float *chance = rollout->probabilities + run.state * width + 1;
        int64_t arrived = run.steps;
        const Event *event = NULL;
        bool moves = false;
        if (visits)
            visits[run.done] = run.state;
        while (!moves && run.done < settings.length && run.steps < limit) {
            /* Only the station of the drawn event matters, and only whether it picks that activity. */
            event = network_draw(network, &run.events);
            moves = ((float)(int32_t)(stream_bits(&run.choices) >> 40) * 0x1p-24F < chance[event->activity]) &
                    (event->shift != 0);
            run.steps++;
            run.done += moves | !settings.by_moves;
            if (visits)
                visits[run.done] = run.state;
        }
        for (int64_t i = 0; i < figure_count; i++)
            rollout->sums[index * figure_count + i] +=
                (double)(run.steps - arrived) * rollout->figures[run.state * figure_count + i];
        if (!moves)
            break;
        event_apply(event, jobs, 1);
        run.fingerprint += event->shift;
        run.state = state_set_find(&set, run.fingerprint);
    }
    rollout->runs[index] = run;
}

static void advance_runs(void *context, int64_t task, int thread) {
    (void)thread;
    const Rollout *rollout = context;
    for (int64_t i = task * TASK_RUNS; i < smaller(rollout->copies, (task + 1) * TASK_RUNS); i++)
        advance_run(rollout, i);
}

static bool admit_new_states(Rollout *rollout) {
    StateSet *set = rollout->set;
    bool afresh = !rollout->settings.records && set->count > MAX_KEPT_STATES;
    if (afresh) {
        state_set_clear(set);
        rollout->supplied = 0;
    }
    for (int64_t i = 0; i < rollout->copies; i++) {
        Run *run = &rollout->runs[i];
        if (run->state == UNKNOWN_STATE || afresh)
            run->state = state_set_add(set, rollout->jobs + i * rollout->network->classes, run->fingerprint);
        if (run->state == UNKNOWN_STATE)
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
    int64_t tasks = divide_up(rollout->copies, TASK_RUNS);
    for (bool unfinished = true; unfinished;) {
        int64_t steps = 0;
        for (int64_t i = 0; i < rollout->copies; i++)
            steps -= rollout->runs[i].steps;
        pool_run(advance_runs, rollout, tasks, pool_width(tasks, WORK_OF_A_STEP * (double)rollout->recent_steps));
        unfinished = false;
        for (int64_t i = 0; i < rollout->copies; i++) {
            steps += rollout->runs[i].steps;
            unfinished |= rollout->runs[i].done < rollout->settings.length;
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
        rollout->sums = memory_allocate_zeros(rollout->copies * rollout->figure_count, sizeof(double));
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
    const int64_t times = rollout->settings.length + 1, known = rollout->set->count;
    const int64_t width = rollout->network->activity_count;
    Tensor *visited = tensor_empty(INT64, SHAPE(known));
    int32_t *renumbered = scope_allocate_zeros(known, sizeof *renumbered), count = 0;
    *visits = tensor_empty(INT64, SHAPE(times, rollout->copies));
    if (!visited || !renumbered || !*visits)
        return false;
    int64_t *position = (*visits)->data, *original = visited->data;
    for (int64_t time = 0; time < times; time++) {
        for (int64_t i = 0; i < rollout->copies; i++) {
            int32_t state = rollout->visits[i * times + time];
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
