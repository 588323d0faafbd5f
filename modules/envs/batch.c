#include "envs/batch.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/scope.h"
#include "tensor/operations.h"

#define fail_at(batch, copy, format, ...) \
    fail("%s, episode %" PRId64 ", step %" PRId64 ": " format, (batch)->name, (copy)->input, (copy)->steps, __VA_ARGS__)

Batch *batch_new(Simulator *simulator, const char *name, BatchSettings settings) {
    Batch *batch = memory_allocate_zeros(1, sizeof *batch);
    if (!batch)
        return NULL;
    const SojournSetup *setup = &simulator->setup;
    simulator->owners++;
    *batch = (Batch){simulator, settings, .rows = settings.copies * setup->agents,
                     .copy_size = sizeof(SojournCopy) + setup->state_size};
    snprintf(batch->name, sizeof batch->name, "%s", name);
    for (int group = 0; group < setup->groups; group++)
        batch->actions += setup->group_sizes[group];
    batch->copies = memory_allocate_zeros(settings.copies, batch->copy_size);
    batch->mask = memory_allocate_zeros(batch->rows, (size_t)batch->actions);
    batch->active = memory_allocate_zeros(batch->rows, 1);
    if (!batch->copies || !batch->mask || !batch->active) {
        batch_free(batch);
        return NULL;
    }
    memset(batch->mask, true, (size_t)(batch->rows * batch->actions));
    memset(batch->active, true, (size_t)batch->rows);
    for (int64_t i = 0; i < settings.copies; i++)
        *batch_copy(batch, i) = (SojournCopy){.input = i + 1 - settings.copies, .index = i};
    return batch;
}

void batch_free(void *object) {
    Batch *batch = object;
    simulator_release(batch->simulator);
    memory_free(batch->copies);
    memory_free(batch->marked);
    memory_free(batch->mask);
    memory_free(batch->active);
    memory_free(batch);
}

static bool start_episode(const Batch *batch, SojournCopy *copy, int64_t input) {
    const SojournSetup *setup = &batch->simulator->setup;
    *copy = (SojournCopy){copy + 1,
                          setup->options,
                          setup->model,
                          .input = input,
                          .key = key_with_integer(batch->settings.key, input),
                          .index = copy->index};
    memset(copy->state, 0, setup->state_size);
    for (const SojournField *field = setup->fields; field < setup->fields + setup->field_count; field++)
        if (field->kind == SOJOURN_STREAM)
            *(Stream *)sojourn_array_at(copy, field->offset) = stream_from_key(key_with_text(copy->key, field->name));
    if (batch->simulator->env.reset)
        batch->simulator->env.reset(copy);
    return !copy->problem || fail("%s: %s", batch->name, copy->problem);
}

bool batch_reset(Batch *batch, Tensor *inputs) {
    int64_t copies = batch->settings.copies;
    if (inputs && !(tensor_check_shape(inputs, "inputs, one for each copy,", SHAPE(copies)) &&
                    (inputs = tensor_as_indices(inputs, "inputs", 1, (int64_t)1 << 53))))
        return false;
    batch->started = false;
    for (int64_t i = 0; i < copies; i++) {
        SojournCopy *copy = batch_copy(batch, i);
        if (!start_episode(batch, copy, inputs ? ((const int64_t *)inputs->data)[i] : copy->input + copies))
            return false;
    }
    batch->started = true;
    return true;
}

static bool is_whole(const Sight *sight, const SojournSetup *spaces) {
    return sight->observation && (sight->mask || !spaces->masked) && (sight->active || !spaces->partial);
}

static bool new_sight(const Batch *batch, Sight *sight) {
    const SojournSetup *spaces = &batch->simulator->setup;
    Shape shape = SHAPE(batch->rows, spaces->observation[0], spaces->observation[1]);
    shape.rank = spaces->observation[1] ? 3 : 2;
    *sight = (Sight){tensor_empty(FLOAT32, shape),
                     spaces->masked ? tensor_empty(BOOL, SHAPE(batch->rows, batch->actions)) : NULL,
                     spaces->partial ? tensor_empty(BOOL, SHAPE(batch->rows)) : NULL};
    return is_whole(sight, spaces);
}

/* `acting` says that the agents will have to choose from what they see. */
static inline bool observe_copy(const Batch *batch, const SojournCopy *copy, const Sight *sight, bool acting) {
    const SojournSetup *spaces = &batch->simulator->setup;
    int64_t agents = spaces->agents, row = copy->index * agents, width = sight->observation->stride[0];
    SojournView view = {(float *)sight->observation->data + row * width, batch->mask + row * batch->actions,
                        batch->active + row};
    memset(view.observation, 0, (size_t)(agents * width) * sizeof(float));
    if (spaces->masked)
        memset(view.mask, true, (size_t)(agents * batch->actions));
    if (spaces->partial)
        memset(view.active, true, (size_t)agents);
    batch->simulator->env.observe(copy, &view);
    for (int64_t i = 0; i < agents * width; i++)
        if (!isfinite(view.observation[i]))
            return fail_at(batch, copy, "element %" PRId64 " of the observation is %g", i % width + 1,
                           view.observation[i]);
    for (int64_t agent = 0; spaces->masked && spaces->actions && agent < agents; agent++) {
        bool *mask = view.mask + agent * batch->actions, any = memchr(mask, true, (size_t)batch->actions) != NULL;
        if (!any && acting && view.active[agent])
            return fail_at(batch, copy, "%s", "the mask leaves no legal action");
        mask[0] |= !any; /* nothing depends on this row's action, but a policy still draws one */
    }
    if (sight->mask)
        memcpy((bool *)sight->mask->data + row * batch->actions, view.mask, (size_t)(agents * batch->actions));
    if (sight->active)
        memcpy((bool *)sight->active->data + row, view.active, (size_t)agents);
    return true;
}

/* An env that has not asked for a mask, or for absent agents, must leave all of them true. */
static bool check_undeclared(const Batch *batch) {
    const SojournSetup *spaces = &batch->simulator->setup;
    if (!spaces->masked && memchr(batch->mask, false, (size_t)(batch->rows * batch->actions)))
        return fail("%s: observe masks a choice, so setup must set masked", batch->name);
    if (!spaces->partial && memchr(batch->active, false, (size_t)batch->rows))
        return fail("%s: observe leaves an agent out, so setup must set partial", batch->name);
    return true;
}

static bool check_started(const Batch *batch) { return batch->started || fail("%s: call reset() first", batch->name); }

bool batch_observe(Batch *batch, Sight *sight) {
    if (!check_started(batch) || !new_sight(batch, sight))
        return false;
    for (int64_t i = 0; i < batch->settings.copies; i++)
        if (!observe_copy(batch, batch_copy(batch, i), sight, true))
            return false;
    return check_undeclared(batch);
}

static bool check_choices(const Batch *batch, int64_t row, const int64_t *choices) {
    const SojournSetup *spaces = &batch->simulator->setup;
    const SojournCopy *copy = batch_copy(batch, row / spaces->agents);
    const bool *mask = batch->mask + row * batch->actions;
    for (int group = 0; group < spaces->groups; mask += spaces->group_sizes[group++]) {
        int64_t choice = choices[group], size = spaces->group_sizes[group];
        if (choice > size || (choice == 0 && memchr(mask, true, (size_t)size)))
            return fail_at(batch, copy, "the action of group %d must be from 1 to %" PRId64 ", got %" PRId64, group + 1,
                           size, choice);
        if (choice > 0 && !mask[choice - 1])
            return fail_at(batch, copy, "action %" PRId64 " is masked in row %" PRId64, choice, row + 1);
    }
    return true;
}

static Shape shape_of_actions(const Batch *batch) {
    const SojournSetup *spaces = &batch->simulator->setup;
    return spaces->actions ? SHAPE(batch->rows) : SHAPE(batch->rows, action_width(spaces));
}

/* One copy's part of packed actions. */
static SojournAction action_of(const Batch *batch, const Tensor *actions, int64_t index) {
    const SojournSetup *spaces = &batch->simulator->setup;
    int64_t first = index * spaces->agents * action_width(spaces);
    if (spaces->reals)
        return (SojournAction){.reals = (double *)actions->data + first};
    return (SojournAction){.choices = (int64_t *)actions->data + first};
}

Tensor *batch_act(const Batch *batch, int rule, double parameter, Stream *stream) {
    if (!check_started(batch))
        return NULL;
    Tensor *actions = tensor_zeros(batch->simulator->setup.reals ? FLOAT64 : INT64, shape_of_actions(batch));
    for (int64_t i = 0; actions && i < batch->settings.copies; i++) {
        SojournAction action = action_of(batch, actions, i);
        action.stream = (SojournStream *)stream;
        action.rule = rule;
        batch->simulator->env.baselines[rule].act(batch_copy(batch, i), parameter, &action);
    }
    return actions;
}

Tensor *batch_checked_actions(const Batch *batch, Tensor *actions) {
    if (!check_started(batch))
        return NULL;
    const SojournSetup *spaces = &batch->simulator->setup;
    int64_t width = action_width(spaces);
    bool flat =
        actions->shape.rank < 2 && (batch->rows == 1 || width == 1) && tensor_count(actions) == batch->rows * width;
    if (!flat && !tensor_check_shape(actions, "the actions", shape_of_actions(batch)))
        return NULL;
    if (!spaces->reals) {
        actions = tensor_as_indices(actions, "actions", spaces->actions ? 1 : 0, batch->actions);
        for (int64_t row = 0; actions && (spaces->masked || !spaces->actions) && row < batch->rows; row++)
            if (batch->active[row] && !check_choices(batch, row, (const int64_t *)actions->data + row * width))
                return NULL;
        return actions;
    }
    Tensor *clipped = tensor_clone(tensor_to(tensor_detach(actions), FLOAT64));
    for (int64_t i = 0; clipped && i < batch->rows * width; i++) {
        double *value = (double *)clipped->data + i;
        if (isnan(*value))
            return fail_null("the action of row %" PRId64 " is not a number", i / width + 1);
        *value = fmin(fmax(*value, spaces->low[i % width]), spaces->high[i % width]);
    }
    return clipped;
}

/* An episode's reward is the mean over the agents that were present. */
static bool account(const Batch *batch, SojournCopy *copy, SojournOutcome *outcome) {
    int agents = batch->simulator->setup.agents, present = 0;
    double total = 0;
    for (int agent = 0; agent < agents; agent++) {
        bool active = batch->active[copy->index * agents + agent];
        outcome->rewards[agent] = active ? outcome->rewards[agent] : 0;
        total += outcome->rewards[agent];
        present += active;
    }
    copy->steps++;
    if (outcome->problem)
        return fail_at(batch, copy, "%s", outcome->problem);
    if (!batch->simulator->setup.timed && outcome->duration != 1)
        return fail_at(batch, copy, "%s", "step sets a duration, so setup must set timed");
    if (!isfinite(total))
        return fail_at(batch, copy, "the reward is %g", total);
    if (!(outcome->duration >= 0 && isfinite(outcome->duration)))
        return fail_at(batch, copy, "the duration must be finite and not negative, got %g", outcome->duration);
    total /= (double)larger(1, present);
    if (copy->time >= batch->settings.warmup) {
        copy->scored_reward += total;
        copy->scored_time += outcome->duration;
    }
    copy->total_reward += total;
    copy->time += outcome->duration;
    outcome->truncated |= copy->steps >= batch->settings.max_steps || copy->time >= batch->settings.max_time;
    return true;
}

bool batch_transition(Batch *batch, Tensor *actions, int64_t number, SojournOutcome *outcome, double *chance) {
    const Simulator *simulator = batch->simulator;
    SojournCopy *copy = batch_copy(batch, 0);
    if (!simulator->env.transition || batch->rows != 1)
        return fail("%s: transitions need the hook transition, and a batch of one row", batch->name);
    if (!check_started(batch) || (actions && !(actions = batch_checked_actions(batch, actions))))
        return false;
    if (!actions) {
        const bool started = start_episode(batch, copy, 1);
        *chance = simulator->env.transition(copy, NULL, number, outcome);
        return started;
    }
    const SojournAction action = action_of(batch, actions, 0);
    *chance = simulator->env.transition(copy, &action, number, outcome);
    if (*chance >= 0 && outcome->truncated)
        return fail("%s: an episode that its step truncates cannot be solved", batch->name);
    return *chance < 0 || account(batch, copy, outcome);
}

double *batch_room_for_metrics(const Batch *batch) {
    return scope_allocate_zeros(larger(SOJOURN_MAX_METRICS, batch->simulator->setup.metric_count), sizeof(double));
}

typedef struct {
    const Batch *batch;
    const Tensor *actions;
    const Transition *transition;
} Step;

static bool divide(Division division, Stretch *stretch, Step *step) {
    const int64_t copies = step->batch->settings.copies;
    return division.run ? division.run(division.context, stretch, step, copies) : stretch(step, 0, copies);
}

static bool has_ended(const Step *step, int64_t index) {
    const int64_t row = index * step->batch->simulator->setup.agents;
    return ((bool *)step->transition->terminated->data)[row] || ((bool *)step->transition->truncated->data)[row];
}

static bool restart_stretch(void *work, int64_t first, int64_t end) {
    const Step *step = work;
    const Batch *batch = step->batch;
    for (int64_t i = 0; i < step->transition->episode_count; i++) {
        const Episode *episode = &step->transition->episodes[i];
        if (episode->copy->index < first || episode->copy->index >= end)
            continue;
        SojournCopy *copy = batch_copy(batch, episode->copy->index);
        if (batch->simulator->env.measure)
            batch->simulator->env.measure(copy, episode->metrics);
        if (!start_episode(batch, copy, copy->input + batch->settings.copies) ||
            !observe_copy(batch, copy, &step->transition->next, true))
            return false;
    }
    return true;
}

/* Makes room for the episodes that have ended, and for the first sight of the next ones. */
static bool prepare_restart(const Step *step, Transition *transition) {
    const Batch *batch = step->batch;
    Sight *next = &transition->next;
    transition->final = *next;
    *next = (Sight){tensor_clone(next->observation), tensor_clone(next->mask), tensor_clone(next->active)};
    transition->episode_start = tensor_binary(LOGICAL_OR, transition->terminated, transition->truncated);
    Episode *episode = transition->episodes = scope_allocate(transition->episode_count, sizeof *episode);
    if (!episode || !transition->episode_start || !is_whole(next, &batch->simulator->setup))
        return false;
    for (int64_t i = 0; i < batch->settings.copies; i++) {
        if (!has_ended(step, i))
            continue;
        *episode = (Episode){scope_allocate(1, sizeof(SojournCopy)), batch_room_for_metrics(batch)};
        if (!episode->copy || !episode->metrics)
            return false;
        *episode++->copy = *batch_copy(batch, i);
    }
    return true;
}

static bool step_stretch(void *work, int64_t first, int64_t end) {
    const Batch *batch = ((const Step *)work)->batch;
    const Transition *transition = ((const Step *)work)->transition;
    const int agents = batch->simulator->setup.agents;
    for (int64_t i = first, row = first * agents; i < end; i++) {
        SojournCopy *copy = batch_copy(batch, i);
        const SojournAction action = action_of(batch, ((const Step *)work)->actions, i);
        SojournOutcome outcome = {(double *)transition->reward->data + row, .duration = 1};
        batch->simulator->env.step(copy, &action, &outcome);
        if (!account(batch, copy, &outcome) ||
            !observe_copy(batch, copy, &transition->next, !outcome.terminated && !outcome.truncated))
            return false;
        for (int agent = 0; agent < agents; agent++, row++) {
            if (outcome.terminated ||
                outcome.truncated) { /* many rows share a line of the cache, and so would threads */
                ((bool *)transition->terminated->data)[row] = outcome.terminated;
                ((bool *)transition->truncated->data)[row] = outcome.truncated;
            }
            if (transition->duration)
                ((double *)transition->duration->data)[row] = outcome.duration;
        }
    }
    return true;
}

bool batch_step(Batch *batch, Tensor *actions, Division division, Transition *transition) {
    const bool timed = batch->simulator->setup.timed;
    if (!(actions = batch_checked_actions(batch, actions)))
        return false;
    Shape rows = SHAPE(batch->rows);
    *transition = (Transition){.reward = tensor_zeros(FLOAT64, rows),
                               .terminated = tensor_zeros(BOOL, rows),
                               .truncated = tensor_zeros(BOOL, rows),
                               .duration = timed ? tensor_empty(FLOAT64, rows) : NULL};
    Step step = {batch, actions, transition};
    if (!transition->reward || !transition->terminated || !transition->truncated || (timed && !transition->duration) ||
        !new_sight(batch, &transition->next) || !divide(division, step_stretch, &step))
        return false;
    for (int64_t i = 0; i < batch->settings.copies; i++)
        transition->episode_count += has_ended(&step, i);
    if (transition->episode_count > 0 &&
        !(prepare_restart(&step, transition) && divide(division, restart_stretch, &step)))
        return false;
    return check_undeclared(batch);
}
