/* The step of a network's uniformised chain, which the env and both kinds of run share. */
#pragma once

#include "core/arithmetic.h"
#include "envs/queueing/network.h"

/* Independent runs, which are moved on in place. Belongs to the scope. */
typedef struct {
    int64_t count;
    int32_t *jobs;            /* [count, classes] */
    int64_t *steps;           /* [count], from 0 */
    Stream *events, *choices; /* [count]: apart, so that every policy meets the same events */
} Runs;

/* Whether an activity is being served. Arrivals, whose activity is OUTSIDE, always are. */
typedef bool IsServed(void *policy, int activity);

/* Draws one event, whatever the policy, and returns it if it happens. The caller applies it to the jobs. */
INLINED const Event *chain_step(const Network *network, Stream *events, IsServed *is_served, void *policy) {
    uint64_t bits = stream_bits(events);
    int drawn = (int)(((bits >> 32) * (uint64_t)network->event_count) >> 32), alias = network->events[drawn].alias;
    const Event *event = &network->events[(uint32_t)bits <= network->events[drawn].keep ? drawn : alias];
    return is_served(policy, event->activity) ? event : NULL;
}

/* From 0 up to 1, to compare with a policy's probabilities. */
INLINED float draw_choice(Stream *stream) { return (float)(int32_t)(stream_bits(stream) >> 40) * 0x1p-24F; }

/* A policy in one state. */
typedef struct {
    const float *chances; /* first a 1, for arrivals; then that of each activity */
    Stream *choices;
} Chances;

/* Only the station of the drawn event matters, and only whether it picks that activity. */
INLINED bool is_drawn(void *policy, int activity) {
    const Chances *drawing = policy;
    return draw_choice(drawing->choices) < drawing->chances[1 + activity];
}

/* Steps until an event happens, and returns it; or NULL after `most` steps without one. Sets `steps` to how many. */
INLINED const Event *chain_wait(const Network *network, Stream *events, Chances policy, int64_t most, int64_t *steps) {
    const Event *event = NULL;
    for (*steps = 0; !event && *steps < most; ++*steps)
        event = chain_step(network, events, is_drawn, &policy);
    return event;
}
