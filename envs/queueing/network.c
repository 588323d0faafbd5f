#include "envs/queueing/network.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/scope.h"
#include "tensor/operations.h"

static bool read_activities(Network *network, const int64_t *rows) {
    for (int i = 0; i < network->activity_count; i++, rows += 3) {
        if ((rows[0] != network->stations && rows[0] != network->stations + 1) || rows[1] > network->classes)
            return fail("activity %d is out of the order of stations, or has no such class", i + 1);
        network->activities[i] = (Activity){(int)rows[0] - 1, (int)rows[1] - 1, (int)rows[2]};
        network->stations = (int)rows[0];
        network->first_activity[network->stations] = i + 1;
    }
    return true;
}

static bool read_events(Network *network, const double *rows) {
    double total = 0, arrivals = 0;
    for (int i = 0; i < network->event_count; i++, rows += 4) {
        if (!(rows[0] >= 0 && rows[0] <= network->activity_count && rows[2] >= 0 && rows[2] <= network->classes &&
              rows[3] >= 0))
            return fail("event %d is out of range", i + 1);
        Event *event = &network->events[i];
        *event = (Event){(int)rows[0] - 1, OUTSIDE, (int)rows[2] - 1, rows[3]};
        if (event->activity != OUTSIDE)
            event->from = network->activities[event->activity].served;
        if (event->from + 1 != rows[1])
            return fail("event %d takes a job that its activity does not serve", i + 1);
        event->shift = (event->to == OUTSIDE ? 0 : network->multipliers[event->to]) -
                       (event->from == OUTSIDE ? 0 : network->multipliers[event->from]);
        total += event->probability;
        arrivals += event->activity == OUTSIDE && event->to != OUTSIDE ? event->probability : 0;
    }
    return (fabs(total - 1) < 1e-9 && arrivals > 0) || fail("the events must add up to 1, and include an arrival");
}

/* Vose's construction: each event with less than an even share is topped up by one with more. */
static bool build_aliases(Network *network) {
    int count = network->event_count, *order = scope_allocate(count, sizeof *order), short_end = 0, long_start = count;
    double *shares = scope_allocate(count, sizeof *shares);
    if (!order || !shares)
        return false;
    for (int i = 0; i < count; i++) {
        shares[i] = network->events[i].probability * count;
        order[shares[i] < 1 ? short_end++ : --long_start] = i;
        network->events[i].keep = UINT32_MAX;
        network->events[i].alias = i;
    }
    while (short_end > 0 && long_start < count) {
        int poor = order[--short_end], rich = order[long_start];
        network->events[poor].keep = (uint32_t)(fmax(0, shares[poor]) * UINT32_MAX);
        network->events[poor].alias = rich;
        shares[rich] -= 1 - shares[poor];
        if (shares[rich] < 1)
            order[short_end++] = order[long_start++];
    }
    return true;
}

Network *network_new(Tensor *holding_costs, Tensor *activities, Tensor *events) {
    int64_t classes = tensor_count(holding_costs), activity_count = tensor_count(activities) / 3;
    int64_t event_count = tensor_count(events) / 4;
    if (classes < 1 || classes > MAX_CLASSES || activity_count < 1 || activity_count > MAX_ACTIVITIES)
        return fail_null("a network has 1 to %d classes and 1 to %d activities, got %" PRId64 " and %" PRId64,
                         MAX_CLASSES, MAX_ACTIVITIES, classes, activity_count);
    holding_costs = tensor_packed(holding_costs, FLOAT64);
    activities = tensor_as_indices(activities, "activities", 1, MAX_JOBS);
    events = tensor_packed(events, FLOAT64);
    Network *network = holding_costs && activities && events
                           ? memory_allocate_zeros(1, sizeof *network + (size_t)event_count * sizeof(Event))
                           : NULL;
    if (!network)
        return NULL;
    *network = (Network){(int)classes, 0, (int)activity_count, (int)event_count};
    memcpy(network->holding_costs, holding_costs->data, (size_t)classes * sizeof(double));
    for (int i = 0; i < classes; i++)
        network->multipliers[i] = key_with_integer(0, i) | 1;
    if (read_activities(network, activities->data) && read_events(network, events->data) && build_aliases(network))
        return network;
    memory_free(network);
    return NULL;
}

/* Policies see states as float32, so this is the common case. Returns whether each was a count. */
VECTORISED static bool read_counts(int32_t *restrict jobs, const float *restrict values, int64_t count) {
    int32_t faults = 0;
    for (int64_t i = 0; i < count; i++) {
        jobs[i] = (int32_t)(((values[i] >= 0) & (values[i] <= (float)MAX_JOBS)) ? values[i] : 0);
        faults |= (float)jobs[i] != values[i];
    }
    return !faults;
}

int32_t *network_read_states(const Network *network, Tensor *states) {
    if (states->shape.rank != 2 || tensor_last_size(states) != network->classes)
        return fail_null("states must have shape [rows, %d], got %s", network->classes, SHAPE_TEXT(states->shape));
    int64_t count = tensor_count(states);
    int32_t *jobs = scope_allocate(count, sizeof *jobs);
    if (!jobs || (states->dtype == FLOAT32 && tensor_is_contiguous(states) && read_counts(jobs, states->data, count)))
        return jobs;
    if (!(states = tensor_as_indices(states, "counts of jobs", 0, MAX_JOBS)))
        return NULL;
    for (int64_t i = 0; i < count; i++)
        jobs[i] = (int32_t)((const int64_t *)states->data)[i];
    return jobs;
}

static void *refuse_probabilities(const Network *network, const int32_t *jobs, int station) {
    char state[128] = "";
    for (size_t i = 0, used = 0; i < (size_t)network->classes && used < sizeof state; i++)
        used += snprintf(state + used, sizeof state - used, "%s%" PRId32, i ? ", " : "", jobs[i]);
    return fail_null("in the state (%s), the policy's probabilities for station %d must be finite, not negative, "
                     "0 where nothing can be served, and add up to at most 1",
                     state, station + 1);
}

Tensor *network_read_probabilities(const Network *network, Tensor *probabilities, const int32_t *states, int64_t rows) {
    if (!tensor_check_shape(probabilities, "the policy's probabilities", SHAPE(rows, network->activity_count)) ||
        !(probabilities = tensor_packed(probabilities, FLOAT32)))
        return NULL;
    const float *probability = probabilities->data;
    for (int64_t row = 0; row < rows; row++, states += network->classes, probability += network->activity_count) {
        for (int station = 0; station < network->stations; station++) {
            float total = 0;
            bool valid = true;
            for (int i = network->first_activity[station]; i < network->first_activity[station + 1]; i++) {
                valid &= (probability[i] == 0) |
                         ((probability[i] > 0) & activity_is_possible(&network->activities[i], states));
                total += probability[i];
            }
            if (!valid || total > 1.001F)
                return refuse_probabilities(network, states, station);
        }
    }
    return probabilities;
}

Tensor *network_observations(const Network *network, const int32_t *states, int64_t rows) {
    Tensor *observations = tensor_empty(FLOAT32, SHAPE(rows, network->classes));
    float *observation = observations ? observations->data : NULL;
    for (int64_t i = 0, count = observation ? rows * network->classes : 0; i < count; i++)
        observation[i] = (float)states[i];
    return observations;
}

Tensor *network_mask(const Network *network, const int32_t *states, int64_t rows) {
    Tensor *mask = tensor_empty(BOOL, SHAPE(rows, network->activity_count));
    bool *possible = mask ? mask->data : NULL;
    for (int64_t row = 0; possible && row < rows; row++, states += network->classes)
        for (int i = 0; i < network->activity_count; i++)
            *possible++ = activity_is_possible(&network->activities[i], states);
    return mask;
}
