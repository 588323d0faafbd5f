#include "envs/loadbalance/workload.h"

#include <math.h>

#include "core/failure.h"
#include "envs/loadbalance/cluster.h"
#include "random/stream.h"

static void cut_window(const Workload *workload, uint64_t key, int64_t input, double *arrival, double *size) {
    Stream windows = stream_from_key(key_with_text(key, "window"));
    int64_t jobs = workload->jobs;
    int64_t first = workload->disjoint ? (input - 1) % (workload->trace_jobs / jobs) * jobs
                                       : (int64_t)stream_below(&windows, (uint64_t)(workload->trace_jobs - jobs + 1));
    double origin = first > 0 ? workload->trace_arrival[first - 1] : workload->trace_origin;
    for (int64_t job = 0; job < jobs; job++) {
        arrival[job] = workload->trace_arrival[first + job] - origin;
        size[job] = fmin(workload->trace_size[first + job], workload->size_cap);
    }
}

static double rounded(const Workload *workload, double value) {
    return workload->integer_time ? round_down(value) : value;
}

static double draw_size(const Workload *workload, Stream *stream) {
    double chance = stream_uniform(stream);
    double size = workload->pareto ? workload->pareto_scale * pow(chance, -1 / workload->pareto_shape)
                                   : workload->min_size + (workload->max_size - workload->min_size) * chance;
    size = rounded(workload, size);
    return size < workload->size_cap ? size : workload->size_cap;
}

bool workload_draw(const Workload *workload, uint64_t key, int64_t input, double *arrival, double *size) {
    if (workload->trace_arrival) {
        cut_window(workload, key, input, arrival, size);
        return true;
    }
    Stream gaps = stream_from_key(key_with_text(key, "gaps")), sizes = stream_from_key(key_with_text(key, "sizes"));
    double time = 0, work = 0;
    for (int64_t job = 0; job < workload->jobs; job++) {
        arrival[job] = time += rounded(workload, -workload->mean_gap * log(stream_uniform(&gaps)));
        work += size[job] = draw_size(workload, &sizes);
    }
    return isfinite(time + work) ||
           fail("the arrival times or sizes overflow; lower mean_gap, raise pareto_shape or set size_cap");
}
