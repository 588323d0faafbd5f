/* A queueing network as its uniformised chain: each step draws one event, whatever the state and the policy.
 * Classes, stations and activities count from 0 here. */
#pragma once

#include <stddef.h>

#include "envs/sojourn_env.h"
#include "random/stream.h"
#include "tensor/tensor.h"

enum { MAX_CLASSES = 256, MAX_ACTIVITIES = 256, MAX_JOBS = 1 << 30, OUTSIDE = -1 };

/* A station serving a class, possible while the class has at least `minimum` jobs. Sorted by station. */
typedef struct {
    int station, served, minimum;
} Activity;

/* A job moves `from` one class `to` another, if its activity was picked. An arrival has none: it is OUTSIDE too. */
typedef struct {
    int activity, from, to;
    double probability;
    uint64_t shift; /* what it adds to the state's fingerprint */
    uint32_t keep;  /* Walker's alias method: this event if a 32-bit draw is at most `keep`, else `alias` */
    int alias;
} Event;

/* One block of memory, which may be copied. */
typedef struct {
    int classes, stations, activity_count, event_count;
    int first_activity[MAX_ACTIVITIES + 1]; /* of each station */
    Activity activities[MAX_ACTIVITIES];
    double holding_costs[MAX_CLASSES];
    uint64_t multipliers[MAX_CLASSES]; /* a state's fingerprint is the sum of its counts times these */
    Event events[];
} Network;

/* From [classes] costs, [activities, 3] of station, class and minimum, and [events, 4] of activity, from, to and
 * probability. In these tensors all counts from 1, and 0 is outside. Free the result with `memory_free`. */
Network *network_new(Tensor *holding_costs, Tensor *activities, Tensor *events);

/* Its data is a Network. */
extern const SojournEnv queueing_env;

static inline size_t network_size(const Network *network) {
    return sizeof *network + (size_t)network->event_count * sizeof(Event);
}

static inline bool activity_is_possible(const Activity *activity, const int32_t *jobs) {
    return jobs[activity->served] >= activity->minimum;
}

static inline bool event_is_possible(const Network *network, const Event *event, const int32_t *jobs) {
    return event->activity == OUTSIDE || activity_is_possible(&network->activities[event->activity], jobs);
}

/* For counts of any integer type. `times` is 1, or -1 to take it back. */
#define event_apply(event, jobs, times) \
    do { \
        if ((event)->from != OUTSIDE) \
            (jobs)[(event)->from] -= (times); \
        if ((event)->to != OUTSIDE) \
            (jobs)[(event)->to] += (times); \
    } while (0)

/* Checks [rows, classes] counts of jobs, and returns them in the scope's memory. */
int32_t *network_read_states(const Network *network, Tensor *states);

/* Checks a policy's [rows, activities] probabilities against `states`, and returns them packed, as float32. A
 * station's may add up to less than 1: it then idles. */
Tensor *network_read_probabilities(const Network *network, Tensor *probabilities, const int32_t *states, int64_t rows);

/* [rows, classes] float32, as policies see states. */
Tensor *network_observations(const Network *network, const int32_t *states, int64_t rows);

/* [rows, activities] bool: which are possible. */
Tensor *network_mask(const Network *network, const int32_t *states, int64_t rows);
