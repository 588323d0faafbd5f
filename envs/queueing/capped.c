#include "envs/queueing/capped.h"

#include <math.h>
#include <string.h>

#include "core/interrupt.h"
#include "core/memory.h"
#include "core/scope.h"
#include "envs/queueing/poisson.h"
#include "tensor/operations.h"

void capped_free(void *object) {
    Capped *capped = object;
    memory_free(capped->network);
    memory_free(capped->jobs);
    memory_free(capped->next);
    memory_free(capped->values);
    memory_free(capped);
}

/* within[k × (cap + 1) + n] is the number of states of k classes with at most n jobs. */
static int32_t *count_states(int classes, int32_t cap) {
    double count = 1;
    for (int k = 1; k <= classes; k++)
        count *= ((double)cap + k) / k;
    if (count > MAX_CAPPED_STATES)
        return fail_null("%d classes with cap %d make %.3g states, and the limit is %d", classes, cap, count,
                         MAX_CAPPED_STATES);
    int64_t width = (int64_t)cap + 1;
    int32_t *within = scope_allocate((classes + 1) * width, sizeof *within);
    for (int64_t k = 0; within && k <= classes; k++)
        for (int64_t n = 0; n <= cap; n++)
            within[k * width + n] = k == 0 || n == 0 ? 1 : within[k * width + n - 1] + within[(k - 1) * width + n];
    return within;
}

static int32_t rank_of(const Capped *capped, const int32_t *within, const int32_t *jobs) {
    int32_t rank = 0, room = capped->cap;
    for (int i = 0, classes = capped->network->classes; i < classes; room -= jobs[i++]) {
        const int32_t *row = within + (int64_t)(classes - i) * (capped->cap + 1);
        rank += row[room] - row[room - jobs[i]];
    }
    return rank;
}

static bool enumerate(Capped *capped, const int32_t *within) {
    const Network *network = capped->network;
    int32_t jobs[MAX_CLASSES] = {0}, total = 0, *next = capped->next;
    for (int32_t state = 0; state < capped->count; state++) {
        memcpy(capped->jobs + (int64_t)state * network->classes, jobs, (size_t)network->classes * sizeof *jobs);
        for (const Event *event = network->events; event < network->events + network->event_count; event++) {
            int times = event->activity == OUTSIDE ? total < capped->cap : event_is_possible(network, event, jobs);
            event_apply(event, jobs, times);
            *next++ = rank_of(capped, within, jobs);
            event_apply(event, jobs, -times);
        }
        /* Count up as an odometer does; when full, the last class in use rolls over. */
        int digit = network->classes - 1;
        if (total == capped->cap) {
            while (digit > 0 && jobs[digit] == 0)
                digit--;
            total -= jobs[digit];
            jobs[digit] = 0;
            digit -= digit > 0;
        }
        jobs[digit]++;
        total++;
        if (state % 65536 == 0 && !interrupt_check())
            return false;
    }
    return true;
}

/* The least that a solve holds for each state: its jobs, a policy's picks, its moves and the solver's vectors. */
static double bytes_per_state(const Network *network) {
    enum { SOLVER_BYTES = 64 };
    return 4.0 * (network->classes + network->activity_count) + 16.0 * network->event_count + SOLVER_BYTES;
}

Capped *capped_new(const Network *network, int32_t cap) {
    const int32_t *within = count_states(network->classes, cap);
    if (!within)
        return NULL;
    int32_t count = within[(int64_t)network->classes * (cap + 1) + cap];
    if (!memory_check_room(count * bytes_per_state(network), "the exact solve"))
        return fail_null("%s; lower cap from %d", failure_message(), cap);
    Capped *capped = memory_allocate(1, sizeof *capped);
    if (!capped)
        return NULL;
    *capped = (Capped){memory_copy(network, 1, network_size(network)),
                       cap,
                       count,
                       memory_allocate(count, (size_t)network->classes * sizeof(int32_t)),
                       memory_allocate(count, (size_t)network->event_count * sizeof(int32_t)),
                       memory_allocate_zeros(count, sizeof(double))};
    if (capped->network && capped->jobs && capped->next && capped->values && enumerate(capped, within))
        return capped;
    capped_free(capped);
    return NULL;
}

Tensor *capped_positions(const Capped *capped, Tensor *states) {
    const int classes = capped->network->classes;
    const int32_t *within = count_states(classes, capped->cap), *jobs = network_read_states(capped->network, states);
    Tensor *positions = within && jobs ? tensor_empty(INT64, SHAPE(states->shape.size[0])) : NULL;
    for (int64_t row = 0; positions && row < states->shape.size[0]; row++, jobs += classes) {
        int64_t total = 0;
        for (int i = 0; i < classes; i++)
            total += jobs[i];
        ((int64_t *)positions->data)[row] = total > capped->cap ? 0 : rank_of(capped, within, jobs) + 1;
    }
    return positions;
}

static const double *read_costs(const Capped *capped, Tensor *costs) {
    if (!tensor_check_shape(costs, "the costs", SHAPE(capped->count)) || !(costs = tensor_packed(costs, FLOAT64)))
        return NULL;
    const double *cost = costs->data;
    for (int32_t state = 0; state < capped->count; state++)
        if (!isfinite(cost[state]))
            return fail_null("the costs must be finite, got %g", cost[state]);
    return cost;
}

/* The moves that lead up, or down, in the order of the first class that they change: the farthest first. */
static bool gather_moves(const Capped *capped, const float *picks, bool up, Moves *moves) {
    const Network *network = capped->network;
    int *order = scope_allocate(network->event_count, sizeof *order), width = 0;
    for (int first = 0; order && first < network->classes; first++) {
        for (int i = 0; i < network->event_count; i++) {
            const Event *event = &network->events[i];
            int own = up ? event->to : event->from, other = up ? event->from : event->to;
            if (own == first && (other == OUTSIDE || other > first))
                order[width++] = i;
        }
    }
    int32_t *target = scope_allocate((int64_t)capped->count * width, sizeof *target);
    double *rate = scope_allocate((int64_t)capped->count * width, sizeof *rate);
    if (!order || !target || !rate)
        return false;
    *moves = (Moves){width, target, rate};
    for (int64_t state = 0; state < capped->count; state++, picks += network->activity_count) {
        for (int i = 0; i < width; i++, target++, rate++) {
            const Event *event = &network->events[order[i]];
            *target = capped->next[state * network->event_count + order[i]];
            *rate = *target == state ? 0 : event->probability;
            if (event->activity != OUTSIDE)
                *rate *= picks[event->activity];
        }
    }
    return true;
}

bool capped_evaluate(Capped *capped, Tensor *probabilities, Tensor *costs, double tolerance, double bounds[2]) {
    const Network *network = capped->network;
    const double *cost = read_costs(capped, costs);
    if (!cost || !(probabilities = network_read_probabilities(network, probabilities, capped->jobs, capped->count)))
        return false;
    Chain chain = {.count = capped->count};
    return gather_moves(capped, probabilities->data, false, &chain.down) &&
           gather_moves(capped, probabilities->data, true, &chain.up) &&
           poisson_solve(&chain, cost, capped->values, tolerance, bounds);
}

Tensor *capped_improve(const Capped *capped, Tensor *costs, bool idling, double bounds[2]) {
    const Network *network = capped->network;
    const double *cost = read_costs(capped, costs);
    Tensor *policy = cost ? tensor_zeros(FLOAT32, SHAPE(capped->count, network->activity_count)) : NULL;
    if (!policy)
        return NULL;
    bounds[0] = INFINITY;
    bounds[1] = -INFINITY;
    for (int64_t state = 0; state < capped->count; state++) {
        double drifts[1 + MAX_ACTIVITIES], *of_activity = drifts + 1; /* the arrivals' comes first */
        memset(drifts, 0, (size_t)(1 + network->activity_count) * sizeof *drifts);
        for (int i = 0; i < network->event_count; i++)
            of_activity[network->events[i].activity] +=
                network->events[i].probability *
                (capped->values[capped->next[state * network->event_count + i]] - capped->values[state]);
        double total = cost[state] + drifts[0];
        for (int station = 0; station < network->stations; station++) {
            int best = OUTSIDE;
            for (int i = network->first_activity[station]; i < network->first_activity[station + 1]; i++)
                if (activity_is_possible(&network->activities[i], capped->jobs + state * network->classes) &&
                    (best == OUTSIDE || of_activity[i] < of_activity[best]))
                    best = i;
            if (best != OUTSIDE && !(idling && of_activity[best] > 0)) {
                ((float *)policy->data)[state * network->activity_count + best] = 1;
                total += of_activity[best];
            }
        }
        bounds[0] = fmin(bounds[0], total);
        bounds[1] = fmax(bounds[1], total);
    }
    return policy;
}
