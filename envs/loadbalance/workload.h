/* An input: the arrival times and sizes of an episode's jobs, drawn at random or cut from a trace. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t jobs;
    bool integer_time, pareto;
    double mean_gap, min_size, max_size, pareto_shape, pareto_scale, size_cap;

    /* The part of a trace that windows come from, or NULL. `trace_origin` is the time 0 of a window at its start. */
    const double *trace_arrival, *trace_size;
    int64_t trace_jobs;
    double trace_origin;
    bool disjoint; /* the inputs are consecutive windows in turn, and not windows anywhere */
} Workload;

/* Fills in `jobs` arrivals and sizes. `key` is the episode's, and `input` its number. */
bool workload_draw(const Workload *workload, uint64_t key, int64_t input, double *arrival, double *size);

/* Whether an earlier input had the same jobs, because the trace has run out of disjoint windows. */
static inline bool workload_repeats(const Workload *workload, int64_t input) {
    return workload->trace_arrival && workload->disjoint && input > workload->trace_jobs / workload->jobs;
}
