#include "envs/queueing/shallow.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/pool.h"
#include "core/scope.h"
#include "tensor/operations.h"

enum { TASK_ROWS = 1024 };

static float logarithms[TABULATED_COUNTS];

static void tabulate_logarithms(void) {
    for (int count = 0; count < TABULATED_COUNTS; count++)
        logarithms[count] = log1pf((float)count);
}

Shallow *shallow_new(const Network *network, Tensor *first, Tensor *second, int64_t outputs, bool squared) {
    const int64_t width = tensor_last_size(second), rows = 2 * (int64_t)network->classes + 1;
    if (!tensor_check_shape(second, "the second layer", SHAPE(outputs, width)) ||
        !tensor_check_shape(first, "the first layer", SHAPE(rows, width + outputs)))
        return NULL;
    const int64_t hidden = round_up(width, LANES), units = hidden + round_up(outputs, LANES);
    if (units > MAX_UNITS)
        return fail_null("expected at most %d units, got %" PRId64, MAX_UNITS, units);
    Shallow *shallow = scope_allocate(1, sizeof *shallow);
    float *padded = scope_allocate_zeros(
        rows * units + (outputs + units - hidden) * hidden + (1 + BLOCK) * (int64_t)LANES, sizeof *padded);
    if (!shallow || !padded || !(first = tensor_packed(first, FLOAT32)) || !(second = tensor_packed(second, FLOAT32)))
        return NULL;
    padded += -(uintptr_t)padded % sizeof(Vector) / sizeof *padded; /* no load then spans two cache lines */
    for (int64_t row = 0; row < rows; row++)
        for (int64_t i = 0; i < width + outputs; i++)
            padded[row * units + (i < width ? i : hidden + i - width)] =
                ((const float *)first->data)[row * (width + outputs) + i];
    float *along = padded + rows * units, *across = along + outputs * hidden;
    for (int64_t output = 0; output < outputs; output++)
        for (int64_t i = 0; i < width; i++)
            along[output * hidden + i] = across[(output / LANES * hidden + i) * LANES + output % LANES] =
                ((const float *)second->data)[output * width + i];
    *shallow = (Shallow){network->classes,       hidden / LANES,        units / LANES,          squared,
                         (const Vector *)padded, (const Vector *)along, (const Vector *)across, logarithms};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate_logarithms);
    return shallow;
}

typedef struct {
    const Network *network;
    const Shallow *shallow;
    const int32_t *states;
    int64_t rows;
    float *values, *arrivals, *services;
} Drifts;

INLINED float value_after(const Shallow *shallow, const Vector *sums, Change from, Change to) {
    Vector total = {0};
    for (int64_t i = 0; i < shallow->hidden; i++) {
        Vector sum = sums[i] + CHANGE_AT(from, i) + CHANGE_AT(to, i);
        activate(&sum, shallow->squared);
        total += sum * shallow->second[i];
    }
    Vector linear = sums[shallow->hidden] + CHANGE_AT(from, shallow->hidden) + CHANGE_AT(to, shallow->hidden);
    return add_lanes(&total) + linear[0];
}

VECTORISED static void drifts_of_rows(void *context, int64_t task, int thread) {
    (void)thread;
    const Drifts *drifts = context;
    const Network *network = drifts->network;
    const Shallow *shallow = drifts->shallow;
    _Alignas(sizeof(Vector)) Vector sums[MAX_UNITS / LANES];
    for (int64_t row = task * TASK_ROWS; row < smaller(drifts->rows, (task + 1) * TASK_ROWS); row++) {
        const int32_t *jobs = drifts->states + row * network->classes;
        const Change none = shallow_change(shallow, OUTSIDE, jobs, 0);
        shallow_sums(shallow, jobs, sums);
        const float value = drifts->values[row] = value_after(shallow, sums, none, none);
        for (const Event *event = network->events; event < network->events + network->event_count; event++) {
            if (event->from == event->to || !event_is_possible(network, event, jobs))
                continue;
            float next = value_after(shallow, sums, shallow_change(shallow, event->from, jobs, -1),
                                     shallow_change(shallow, event->to, jobs, 1));
            *(event->activity == OUTSIDE ? &drifts->arrivals[row]
                                         : &drifts->services[row * network->activity_count + event->activity]) +=
                (float)event->probability * (next - value);
        }
    }
}

bool shallow_drifts(const Network *network, const Shallow *shallow, Tensor *states, Tensor *results[3]) {
    const int32_t *jobs = network_read_states(network, states);
    if (!jobs)
        return false;
    const int64_t rows = states->shape.size[0], tasks = divide_up(rows, TASK_ROWS);
    if (!(results[0] = tensor_empty(FLOAT32, SHAPE(rows))) || !(results[1] = tensor_zeros(FLOAT32, SHAPE(rows))) ||
        !(results[2] = tensor_zeros(FLOAT32, SHAPE(rows, network->activity_count))))
        return false;
    Drifts drifts = {network, shallow, jobs, rows, results[0]->data, results[1]->data, results[2]->data};
    pool_run(drifts_of_rows, &drifts, tasks,
             pool_width(tasks, 6.0 * LANES * (double)(rows * shallow->units * network->event_count)));
    return interrupt_check();
}
