#include "envs/loadbalance/schedule.h"

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/scope.h"
#include "tensor/operations.h"

enum { JOBS_BETWEEN_CHECKS = 4096 };

static bool check_jobs(Schedule *schedule, const Servers *servers) {
    Shape shape = SHAPE(tensor_count(schedule->arrival));
    if (!tensor_check_shape(schedule->arrival, "arrival", shape) || !tensor_check_shape(schedule->size, "size", shape))
        return false;
    if (schedule->action && !(tensor_check_shape(schedule->action, "the actions", shape) &&
                              (schedule->action = tensor_as_indices(schedule->action, "actions", 1, servers->servers))))
        return false;
    schedule->arrival = tensor_packed(schedule->arrival, FLOAT64);
    schedule->size = tensor_packed(schedule->size, FLOAT64);
    if (!schedule->arrival || !schedule->size)
        return false;
    const double *size = schedule->size->data;
    for (int64_t job = 0; job < shape.size[0]; job++)
        if (!(size[job] >= 0))
            return fail("a job's size must not be negative, got %g", size[job]);
    return true;
}

bool schedule_play(Schedule *schedule, const Servers *servers, const Rule *rule, Stream *stream) {
    if (!check_jobs(schedule, servers))
        return false;
    const bool chooses = !schedule->action;
    const int64_t jobs = tensor_count(schedule->arrival), count = servers->servers;
    schedule->action = chooses ? tensor_empty(INT64, SHAPE(jobs)) : schedule->action;
    schedule->start = tensor_empty(FLOAT64, SHAPE(jobs));
    schedule->finish = tensor_zeros(FLOAT64, SHAPE(jobs));
    int64_t offered = 0, *integers = scope_allocate_zeros(3 * count + jobs, sizeof(int64_t));
    double *reals = scope_allocate_zeros(3 * count, sizeof(double));
    if (!schedule->action || !schedule->start || !schedule->finish || !integers || !reals)
        return false;
    const Cluster cluster = {.servers = servers,
                             .arrival = schedule->arrival->data,
                             .size = schedule->size->data,
                             .offered = &offered,
                             .finish = schedule->finish->data,
                             .count = integers,
                             .first = integers + count,
                             .last = integers + 2 * count,
                             .successor = integers + 3 * count,
                             .queued = reals,
                             .free_at = reals + count,
                             .departure = reals + 2 * count};
    cluster_start(&cluster);
    int64_t *action = schedule->action->data;
    double *start = schedule->start->data;
    for (int64_t job = 0; job < jobs; job++) {
        if (job % JOBS_BETWEEN_CHECKS == 0 && !interrupt_check())
            return false;
        if (chooses && rule->reads_queues && job > 0)
            cluster_advance(&cluster, cluster.arrival[job - 1], cluster.arrival[job]);
        if (chooses)
            action[job] = rule->choose(&cluster, stream) + 1;
        start[job] = cluster_send(&cluster, action[job] - 1);
    }
    return true;
}

/* Moves the values below the pivot to the front, or with `or_equal` those not above it. Returns where they end. */
static int64_t partition(double *values, int64_t low, int64_t high, double pivot, bool or_equal) {
    for (int64_t i = low; i < high; i++) {
        double value = values[i];
        values[i] = values[low];
        values[low] = value;
        low += or_equal ? !(value > pivot) : value < pivot;
    }
    return low;
}

/* Hoare's selection. Puts the value of a rank from `low` to `high` - 1 in its place, with none smaller after it. */
static void select_rank(double *values, int64_t low, int64_t high, int64_t rank) {
    Stream pivots = stream_from_key(0);
    while (high - low > 1) {
        double pivot = values[low + (int64_t)stream_below(&pivots, (uint64_t)(high - low))];
        int64_t below = partition(values, low, high, pivot, false);
        if (rank < below) {
            high = below;
            continue;
        }
        low = partition(values, below, high, pivot, true);
        if (rank < low)
            return;
    }
}

Tensor *select_quantiles(Tensor *values, Tensor *shares) {
    int64_t count = tensor_count(values), done = 0;
    if (count == 0)
        return fail_null("there are no values");
    Tensor *scratch = tensor_empty(FLOAT64, values->shape), *results = tensor_empty(FLOAT64, shares->shape);
    if (!scratch || !results || !tensor_copy(scratch, values) || !tensor_copy(results, shares))
        return NULL;
    double *sorted = scratch->data, *result = results->data, before = 0;
    for (int64_t i = 0; i < tensor_count(results); i++) {
        if (!(result[i] >= before && result[i] <= 1))
            return fail_null("the shares must rise from 0 to 1, got %g after %g", result[i], before);
        before = result[i];
        int64_t rank = larger(0, (int64_t)ceil(before * (double)count * (1 - 1e-15)) - 1); /* 0.07 × 100 is above 7 */
        select_rank(sorted, done, count, rank);
        result[i] = sorted[done = rank];
    }
    return results;
}
