#include "envs/loadbalance/rollout.h"

#include <math.h>
#include <string.h>

#include "core/interrupt.h"
#include "core/scope.h"
#include "tensor/operations.h"

/* The largest of logit - ln(-ln U) is a draw from the softmax (the Gumbel-max trick). */
static Tensor *draw_actions(Tensor *logits, Stream *streams, int64_t copies, int64_t servers) {
    if (tensor_count(logits) != copies * servers && !tensor_check_shape(logits, "the logits", SHAPE(copies, servers)))
        return NULL;
    Tensor *actions = tensor_empty(INT64, SHAPE(copies));
    float *noise = scope_allocate(copies * servers, sizeof *noise);
    if (!(logits = tensor_packed(logits, FLOAT32)) || !actions || !noise)
        return NULL;
    for (int64_t copy = 0; copy < copies; copy++)
        for (int64_t server = 0; server < servers; server++) /* 23 bits, so that none rounds to 0 or 1 */
            noise[copy * servers + server] = ((float)(int32_t)(stream_bits(&streams[copy]) >> 41) + 0.5F) * 0x1p-23F;
    kernels_float32()->log(noise, noise, copies * servers);
    for (int64_t i = 0; i < copies * servers; i++)
        noise[i] = -noise[i];
    kernels_float32()->log(noise, noise, copies * servers);

    const float *logit = logits->data;
    bool finite = true;
    for (int64_t copy = 0; copy < copies; copy++, logit += servers, noise += servers) {
        int64_t best = 0;
        float largest = -INFINITY;
        for (int64_t server = 0; server < servers; server++) {
            float score = logit[server] - noise[server];
            finite &= score < INFINITY;
            best = score > largest ? server : best;
            largest = score > largest ? score : largest;
        }
        ((int64_t *)actions->data)[copy] = best + 1;
    }
    return finite ? actions : fail_null("the policy's logits are not finite; try a lower learning rate");
}

/* Copies each row of `values` to its place in `record`, unless its episode is over. */
static void record_step(Tensor *record, const Tensor *values, int64_t step, const int64_t *steps) {
    size_t bytes = (size_t)(record->stride[1] * dtype_size(record->dtype));
    for (int64_t copy = 0; copy < record->shape.size[0]; copy++) {
        char *place = (char *)record->data + (size_t)(copy * record->shape.size[1] + step) * bytes;
        if (steps[copy] == 0)
            memcpy(place, (const char *)values->data + (size_t)copy * bytes, bytes);
    }
}

static bool allocate(Rollouts *rollouts, const Tensor *observation, int64_t longest) {
    const int64_t *size = observation->shape.size, copies = size[0];
    Shape seen =
        observation->shape.rank == 3 ? SHAPE(copies, longest, size[1], size[2]) : SHAPE(copies, longest, size[1]);
    *rollouts = (Rollouts){.observations = tensor_zeros(FLOAT32, seen),
                           .actions = tensor_zeros(INT64, SHAPE(copies, longest)),
                           .rewards = tensor_zeros(FLOAT64, SHAPE(copies, longest)),
                           .durations = tensor_zeros(FLOAT64, SHAPE(copies, longest)),
                           .steps = tensor_zeros(INT64, SHAPE(copies)),
                           .time_in_system = tensor_zeros(FLOAT64, SHAPE(copies))};
    return rollouts->observations && rollouts->actions && rollouts->rewards && rollouts->durations && rollouts->steps &&
           rollouts->time_in_system;
}

/* Returns how many of the episodes that ended were their copy's first. */
static int64_t record_endings(const Rollouts *rollouts, const Transition *transition) {
    int64_t *steps = rollouts->steps->data, ended = 0;
    for (int64_t i = 0; i < transition->episode_count; i++) {
        const Episode *episode = &transition->episodes[i];
        int64_t copy = episode->copy->index;
        if (steps[copy] == 0) {
            steps[copy] = episode->copy->steps;
            ((double *)rollouts->time_in_system->data)[copy] = episode->metrics[0];
            ended++;
        }
    }
    return ended;
}

bool rollouts_play(Rollouts *rollouts, Batch *batch, int64_t longest, Stream *streams, Scorer *scorer, void *context) {
    Sight sight;
    if (!batch_observe(batch, &sight) || !allocate(rollouts, sight.observation, longest))
        return false;
    const int64_t *steps = rollouts->steps->data;
    for (int64_t step = 0, playing = batch->rows; playing > 0 && step < longest; step++) {
        size_t mark = scope_mark();
        record_step(rollouts->observations, sight.observation, step, steps);
        Tensor *actions = draw_actions(scorer(context, sight.observation), streams, batch->rows, batch->actions);
        Transition transition;
        if (!actions || !interrupt_check() || !batch_step(batch, actions, (Division){0}, &transition))
            return false;
        record_step(rollouts->actions, actions, step, steps);
        record_step(rollouts->rewards, transition.reward, step, steps);
        record_step(rollouts->durations, transition.duration, step, steps);
        playing -= record_endings(rollouts, &transition);
        if (!tensor_copy(sight.observation, transition.next.observation))
            return false;
        scope_release(mark);
    }
    return true;
}
