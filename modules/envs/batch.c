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
    if (!batch) {
        simulator->release(simulator);
        return NULL;
    }
    *batch = (Batch){simulator, settings, .rows = settings.copies * simulator->spaces.agents,
                     .copy_size = sizeof(Copy) + simulator->state_size};
    snprintf(batch->name, sizeof batch->name, "%s", name);
    for (int group = 0; group < simulator->spaces.groups; group++)
        batch->actions += simulator->spaces.sizes[group];
    batch->copies = memory_allocate_zeros(settings.copies, batch->copy_size);
    batch->mask = memory_allocate_zeros(batch->rows, (size_t)batch->actions);
    batch->active = memory_allocate_zeros(batch->rows, 1);
    if (!batch->copies || !batch->mask || !batch->active) {
        batch_free(batch);
        return NULL;
    }
    for (int64_t i = 0; i < settings.copies; i++) {
        batch_copy(batch, i)->index = i;
        batch_copy(batch, i)->input = i + 1 - settings.copies;
    }
    return batch;
}

void batch_free(void *object) {
    Batch *batch = object;
    batch->simulator->release(batch->simulator);
    memory_free(batch->copies);
    memory_free(batch->mask);
    memory_free(batch->active);
    memory_free(batch);
}

static bool start_episode(const Batch *batch, Copy *copy, int64_t input) {
    Simulator *simulator = batch->simulator;
    *copy = (Copy){.input = input, .index = copy->index, .key = key_with_integer(batch->settings.key, input)};
    memset(copy->state, 0, simulator->state_size);
    for (const Field *field = simulator->fields; field < simulator->fields + simulator->field_count; field++)
        if (field->kind == FIELD_STREAM)
            *(Stream *)copy_field(copy, field->offset) = stream_from_key(key_with_text(copy->key, field->name));
    return !simulator->reset || simulator->reset(simulator, copy);
}

bool batch_reset(Batch *batch, Tensor *inputs) {
    int64_t copies = batch->settings.copies;
    if (inputs && !(tensor_check_shape(inputs, "inputs, one for each copy,", SHAPE(copies)) &&
                    (inputs = tensor_as_indices(inputs, "inputs", 1, (int64_t)1 << 53))))
        return false;
    batch->started = false;
    for (int64_t i = 0; i < copies; i++) {
        Copy *copy = batch_copy(batch, i);
        if (!start_episode(batch, copy, inputs ? ((const int64_t *)inputs->data)[i] : copy->input + copies))
            return false;
    }
    batch->started = true;
    return true;
}

static bool is_whole(const Sight *sight, const Spaces *spaces) {
    return sight->observation && (sight->mask || !spaces->masked) && (sight->active || !spaces->partial);
}

static bool new_sight(const Batch *batch, Sight *sight) {
    const Spaces *spaces = &batch->simulator->spaces;
    Shape shape = SHAPE(batch->rows, spaces->observation[0], spaces->observation[1]);
    shape.rank = spaces->observation[1] ? 3 : 2;
    *sight = (Sight){tensor_empty(FLOAT32, shape),
                     spaces->masked ? tensor_empty(BOOL, SHAPE(batch->rows, batch->actions)) : NULL,
                     spaces->partial ? tensor_empty(BOOL, SHAPE(batch->rows)) : NULL};
    return is_whole(sight, spaces);
}

/* `acting` says that the agents will have to choose from what they see. */
static bool observe_copy(const Batch *batch, const Copy *copy, const Sight *sight, bool acting) {
    const Spaces *spaces = &batch->simulator->spaces;
    int64_t agents = spaces->agents, row = copy->index * agents, width = sight->observation->stride[0];
    View view = {(float *)sight->observation->data + row * width, batch->mask + row * batch->actions,
                 batch->active + row};
    memset(view.observation, 0, (size_t)(agents * width) * sizeof(float));
    memset(view.mask, true, (size_t)(agents * batch->actions));
    memset(view.active, true, (size_t)agents);
    if (!batch->simulator->observe(batch->simulator, copy, &view))
        return false;
    for (int64_t i = 0; i < agents * width; i++)
        if (!isfinite(view.observation[i]))
            return fail_at(batch, copy, "element %" PRId64 " of the observation is %g", i % width + 1,
                           view.observation[i]);
    for (int64_t agent = 0; spaces->masked && !spaces->grouped && agent < agents; agent++) {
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

static bool check_started(const Batch *batch) { return batch->started || fail("%s: call reset() first", batch->name); }

bool batch_observe(Batch *batch, Sight *sight) {
    if (!check_started(batch) || !new_sight(batch, sight))
        return false;
    for (int64_t i = 0; i < batch->settings.copies; i++)
        if (!observe_copy(batch, batch_copy(batch, i), sight, true))
            return false;
    return true;
}

static bool check_choices(const Batch *batch, int64_t row, const int64_t *choices) {
    const Spaces *spaces = &batch->simulator->spaces;
    const Copy *copy = batch_copy(batch, row / spaces->agents);
    const bool *mask = batch->mask + row * batch->actions;
    for (int group = 0; group < spaces->groups; mask += spaces->sizes[group++]) {
        int64_t choice = choices[group], size = spaces->sizes[group];
        if (choice > size || (choice == 0 && memchr(mask, true, (size_t)size)))
            return fail_at(batch, copy, "the action of group %d must be from 1 to %" PRId64 ", got %" PRId64, group + 1,
                           size, choice);
        if (choice > 0 && !mask[choice - 1])
            return fail_at(batch, copy, "action %" PRId64 " is masked in row %" PRId64, choice, row + 1);
    }
    return true;
}

/* Packed int64 choices, or float64 values clipped to their bounds. One row needs no outer list. */
static Tensor *checked_actions(const Batch *batch, Tensor *actions) {
    const Spaces *spaces = &batch->simulator->spaces;
    int64_t width = spaces->reals ? spaces->reals : spaces->groups;
    bool flat =
        actions->shape.rank < 2 && (batch->rows == 1 || width == 1) && tensor_count(actions) == batch->rows * width;
    if (!flat && !tensor_check_shape(actions, "the actions",
                                     spaces->reals || spaces->grouped ? SHAPE(batch->rows, width) : SHAPE(batch->rows)))
        return NULL;
    if (!spaces->reals) {
        actions = tensor_as_indices(actions, "actions", !spaces->grouped, batch->actions);
        for (int64_t row = 0; actions && (spaces->masked || spaces->grouped) && row < batch->rows; row++)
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
static bool account(const Batch *batch, Copy *copy, Outcome *outcome) {
    int agents = batch->simulator->spaces.agents, present = 0;
    double total = 0;
    for (int agent = 0; agent < agents; agent++) {
        bool active = batch->active[copy->index * agents + agent];
        outcome->rewards[agent] = active ? outcome->rewards[agent] : 0;
        total += outcome->rewards[agent];
        present += active;
    }
    copy->steps++;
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

static bool restart_ended(Batch *batch, Transition *transition) {
    Simulator *simulator = batch->simulator;
    Sight *next = &transition->next;
    transition->final = *next;
    *next = (Sight){tensor_clone(next->observation), tensor_clone(next->mask), tensor_clone(next->active)};
    transition->episode_start = tensor_binary(LOGICAL_OR, transition->terminated, transition->truncated);
    Episode *episode = transition->episodes = scope_allocate(transition->episode_count, sizeof *episode);
    if (!episode || !transition->episode_start || !is_whole(next, &simulator->spaces))
        return false;
    for (int64_t i = 0; i < batch->settings.copies; i++) {
        if (!((const bool *)transition->episode_start->data)[i * simulator->spaces.agents])
            continue;
        Copy *copy = batch_copy(batch, i);
        *episode = (Episode){scope_allocate(1, sizeof *copy), scope_allocate_zeros(MAX_METRICS, sizeof(double))};
        if (!episode->copy || !episode->metrics)
            return false;
        *episode->copy = *copy;
        if ((simulator->measure && !simulator->measure(simulator, copy, episode->metrics)) ||
            !start_episode(batch, copy, copy->input + batch->settings.copies) || !observe_copy(batch, copy, next, true))
            return false;
        episode++;
    }
    return true;
}

bool batch_step(Batch *batch, Tensor *actions, Transition *transition) {
    Simulator *simulator = batch->simulator;
    const int agents = simulator->spaces.agents;
    if (!check_started(batch) || !(actions = checked_actions(batch, actions)))
        return false;
    Shape rows = SHAPE(batch->rows);
    *transition = (Transition){.reward = tensor_zeros(FLOAT64, rows),
                               .terminated = tensor_empty(BOOL, rows),
                               .truncated = tensor_empty(BOOL, rows),
                               .duration = simulator->spaces.timed ? tensor_empty(FLOAT64, rows) : NULL};
    if (!transition->reward || !transition->terminated || !transition->truncated ||
        (simulator->spaces.timed && !transition->duration) || !new_sight(batch, &transition->next))
        return false;

    int64_t width = tensor_count(actions) / batch->rows;
    for (int64_t i = 0, row = 0; i < batch->settings.copies; i++) {
        Copy *copy = batch_copy(batch, i);
        Outcome outcome = {(double *)transition->reward->data + row, .duration = 1};
        if (!simulator->step(simulator, copy, offset_by(actions->data, actions->dtype, row * width), &outcome) ||
            !account(batch, copy, &outcome))
            return false;
        bool ended = outcome.terminated || outcome.truncated;
        if (!observe_copy(batch, copy, &transition->next, !ended))
            return false;
        transition->episode_count += ended;
        for (int agent = 0; agent < agents; agent++, row++) {
            ((bool *)transition->terminated->data)[row] = outcome.terminated;
            ((bool *)transition->truncated->data)[row] = outcome.truncated;
            if (transition->duration)
                ((double *)transition->duration->data)[row] = outcome.duration;
        }
    }
    return transition->episode_count == 0 || restart_ended(batch, transition);
}
