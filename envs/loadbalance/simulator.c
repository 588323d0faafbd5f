/* Load balancing as in Mao, Venkatakrishnan, Schwarzkopf and Alizadeh (2019), and in Park. */
#include "envs/loadbalance/simulator.h"

#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "envs/library.h"
#include "envs/loadbalance/rules.h"
#include "tensor/operations.h"

enum { SERVER_FEATURES = 5 };
static const double MOST_QUEUED = 20, LARGEST_SIZE = 10, PARK_LIMIT = 500000;

/* The options, and then the words of those that choose among several. */
enum {
    SERVICE_RATES,
    EPISODE_JOBS,
    MEAN_GAP,
    SIZE_DISTRIBUTION,
    MIN_SIZE,
    MAX_SIZE,
    PARETO_SHAPE,
    PARETO_SCALE,
    SIZE_CAP,
    INTEGER_TIME,
    HORIZON,
    TIES,
    OBSERVATION,
    REWARD,
    TIME_SCALE,
    SIZE_NORM
};
enum { SIZES_UNIFORM, SIZES_PARETO };
enum { DEPARTURE_FIRST, ARRIVAL_FIRST };
typedef enum { OBSERVE_QUEUED, OBSERVE_PARK, OBSERVE_BACKLOG, OBSERVE_PER_SERVER } Observation;
enum { REWARD_TIME, REWARD_JOB };

/* What comes before the arrays. */
typedef struct {
    int64_t offered;
    double total_time_in_system;
} State;

Cluster loadbalance_cluster(const SojournCopy *copy) {
    const Balancer *balancer = copy->model;
    return (Cluster){.servers = &balancer->servers,
                     .arrival = sojourn_array_at(copy, balancer->arrival),
                     .size = sojourn_array_at(copy, balancer->size),
                     .offered = &((State *)copy->state)->offered,
                     .finish = sojourn_array_at(copy, balancer->finish),
                     .successor = sojourn_array_at(copy, balancer->successor),
                     .count = sojourn_array_at(copy, balancer->count),
                     .first = sojourn_array_at(copy, balancer->first),
                     .last = sojourn_array_at(copy, balancer->last),
                     .queued = sojourn_array_at(copy, balancer->queued),
                     .free_at = sojourn_array_at(copy, balancer->free_at),
                     .departure = sojourn_array_at(copy, balancer->departure)};
}

static bool has_offer(const Balancer *balancer, const Cluster *cluster) {
    return *cluster->offered < balancer->workload.jobs && cluster_now(cluster) < balancer->horizon;
}

static void reset(const SojournCopy *copy) {
    const Balancer *balancer = copy->model;
    const Cluster cluster = loadbalance_cluster(copy);
    cluster_start(&cluster);
    double *arrival = sojourn_array_at(copy, balancer->arrival);
    if (!workload_draw(&balancer->workload, copy->key, copy->input, arrival, sojourn_array_at(copy, balancer->size)))
        sojourn_stop(copy, failure_message());
}

static double last_finish(const Cluster *cluster) {
    double last = 0;
    for (int64_t server = 0; server < cluster->servers->servers; server++)
        last = fmax(last, cluster->free_at[server]);
    return last;
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    const Balancer *balancer = copy->model;
    const Cluster cluster = loadbalance_cluster(copy);
    if (*cluster.offered == 0 &&
        !has_offer(balancer, &cluster)) { /* no job comes in time: one step that does nothing */
        outcome->duration = balancer->horizon;
        outcome->truncated = true;
        return;
    }
    if (!has_offer(balancer, &cluster)) { /* the episode ended, and the next one failed to start */
        outcome->problem = "no job is on offer; call reset()";
        return;
    }
    int64_t server = action->choices[0] - 1;
    double now = cluster_now(&cluster), horizon = balancer->horizon;
    cluster_send(&cluster, server);
    double time_in_system = (cluster.free_at[server] < horizon ? cluster.free_at[server] : horizon) - now;
    ((State *)copy->state)->total_time_in_system += time_in_system;

    bool goes_on = has_offer(balancer, &cluster);
    double next = goes_on ? cluster_now(&cluster) : isinf(horizon) ? last_finish(&cluster) : horizon;
    double spent = cluster_advance(&cluster, now, next);
    outcome->rewards[0] = 0 - (copy->options[REWARD].number == REWARD_JOB ? time_in_system : spent); /* never -0 */
    outcome->duration = next - now;
    outcome->truncated = !goes_on && (*cluster.offered < balancer->workload.jobs || last_finish(&cluster) > horizon);
    outcome->terminated = !goes_on && !outcome->truncated;
}

static inline float at_most(double value, double limit) { return (float)(value < limit ? value : limit); }

/* Within the range where float32 has a finite logarithm. */
static inline float bounded(double value) { return at_most(value > 1e-30 ? value : 1e-30, 1e30); }

/* Sets ln(1 + backlog) of each server, then the job's ln(size). `unit` is 1 over the time scale. */
static void observe_backlogs(const Balancer *balancer, const Cluster *cluster, double unit, float *out) {
    int64_t servers = cluster->servers->servers;
    double now = cluster_now(cluster);
    for (int64_t server = 0; server < servers; server++)
        out[server] = bounded(1 + cluster_backlog(cluster, server, now) * unit);
    out[servers] = bounded(cluster->size[*cluster->offered] / balancer->mean_rate * unit);
    kernels_float32()->log(out, out, servers + 1);
}

/* The logarithms are taken in one vectorised call at the front of `out`, and then spread into rows from the back. */
static void observe_per_server(const Balancer *balancer, const Cluster *cluster, double unit, float *out) {
    int64_t servers = cluster->servers->servers;
    double now = cluster_now(cluster), size = cluster->size[*cluster->offered], total = 0;
    for (int64_t server = 0; server < servers; server++) {
        double backlog = cluster_backlog(cluster, server, now);
        out[2 * server] = bounded(1 + backlog * unit);
        out[2 * server + 1] = bounded((backlog + size / cluster->servers->rates[server]) * unit);
    }
    out[2 * servers] = bounded(size / balancer->mean_rate * unit);
    kernels_float32()->log(out, out, 2 * servers + 1);
    for (int64_t server = 0; server < servers; server++)
        total += out[2 * server];
    const float log_size = out[2 * servers], mean = (float)(total / (double)servers);
    for (int64_t server = servers - 1; server >= 0; server--) {
        float *row = out + SERVER_FEATURES * server;
        row[0] = out[2 * server];
        row[1] = out[2 * server + 1];
        row[2] = balancer->speeds[server];
        row[3] = log_size;
        row[4] = mean;
    }
}

VECTORISED static void observe(const SojournCopy *copy, const SojournView *view) {
    const Balancer *balancer = copy->model;
    const Cluster cluster = loadbalance_cluster(copy);
    if (!has_offer(balancer, &cluster))
        return;
    int64_t servers = balancer->servers.servers;
    double now = cluster_now(&cluster), size = cluster.size[*cluster.offered];
    double size_norm = copy->options[SIZE_NORM].number, unit = 1 / copy->options[TIME_SCALE].number;
    float *out = view->observation;
    switch ((Observation)copy->options[OBSERVATION].number) {
    case OBSERVE_QUEUED:
        for (int64_t server = 0; server < servers; server++)
            out[server] = at_most(cluster.queued[server] / (5 * size_norm), MOST_QUEUED);
        out[servers] = at_most(size / size_norm, LARGEST_SIZE);
        break;
    case OBSERVE_PARK:
        for (int64_t server = 0; server < servers; server++)
            out[server] = at_most(cluster_mixed(&cluster, server, now), PARK_LIMIT);
        out[servers] = at_most(size, PARK_LIMIT);
        break;
    case OBSERVE_BACKLOG:
        observe_backlogs(balancer, &cluster, unit, out);
        break;
    case OBSERVE_PER_SERVER:
        observe_per_server(balancer, &cluster, unit, out);
        break;
    }
}

/* A window that comes again is no new sample, so it gets no score. Nor does an episode with no job. */
static void measure(const SojournCopy *copy, double *metrics) {
    const Balancer *balancer = copy->model;
    const State *state = copy->state;
    double mean = state->total_time_in_system / (double)state->offered;
    metrics[0] = state->offered == 0 || workload_repeats(&balancer->workload, copy->input) ? NAN : mean;
}

static const char *check(const SojournCopy *copy) {
    const Balancer *balancer = copy->model;
    const Cluster cluster = loadbalance_cluster(copy);
    if (*cluster.offered < 0 || (*cluster.offered > 0 && !has_offer(balancer, &cluster)))
        return sojourn_message("offered must be from 0 to %" PRId64 ", and the next job must arrive before the horizon",
                               balancer->workload.jobs - 1);
    for (int64_t job = 0; job < balancer->workload.jobs; job++) {
        double arrival = cluster.arrival[job], size = cluster.size[job];
        if (!(arrival >= (job > 0 ? cluster.arrival[job - 1] : 0) && size > 0 && isfinite(arrival + size)))
            return sojourn_message(
                "job %" PRId64 " must have a finite size above 0, and arrive no earlier than the one before", job + 1);
    }
    return cluster_check(&cluster) ? NULL : failure_message();
}

static void release(void *model) {
    Balancer *balancer = model;
    tensor_assign(&balancer->by_speed, NULL);
    tensor_assign(&balancer->trace, NULL);
    memory_free(balancer);
}

static double limit_of(SojournValue option) { return option.present ? option.number : INFINITY; }

static Workload workload_of(const SojournValue *options, const TracePart *part) {
    Workload workload = {.jobs = real_to_integer(options[EPISODE_JOBS].number),
                         .integer_time = options[INTEGER_TIME].number != 0,
                         .pareto = options[SIZE_DISTRIBUTION].number == SIZES_PARETO,
                         .mean_gap = options[MEAN_GAP].number,
                         .min_size = options[MIN_SIZE].number,
                         .max_size = options[MAX_SIZE].number,
                         .pareto_shape = options[PARETO_SHAPE].number,
                         .pareto_scale = options[PARETO_SCALE].number,
                         .size_cap = limit_of(options[SIZE_CAP])};
    if (part->jobs) {
        workload.jobs = smaller(workload.jobs, part->count);
        workload.trace_arrival = (const double *)part->jobs->data + part->first;
        workload.trace_size = workload.trace_arrival + tensor_last_size(part->jobs);
        workload.trace_jobs = part->count;
        workload.trace_origin = part->origin;
        workload.disjoint = part->disjoint;
    }
    return workload;
}

static void declare_arrays(SojournSetup *setup, Balancer *balancer) {
    const int64_t servers = balancer->servers.servers, jobs = balancer->workload.jobs;
    balancer->count = sojourn_array(setup, "count", SOJOURN_INTEGERS, servers);
    balancer->first = sojourn_array(setup, "first", SOJOURN_INTEGERS, servers);
    balancer->last = sojourn_array(setup, "last", SOJOURN_INTEGERS, servers);
    balancer->queued = sojourn_array(setup, "queued", SOJOURN_REALS, servers);
    balancer->free_at = sojourn_array(setup, "free_at", SOJOURN_REALS, servers);
    balancer->departure = sojourn_array(setup, "departure", SOJOURN_REALS, servers);
    balancer->arrival = sojourn_array(setup, "arrival", SOJOURN_REALS, jobs);
    balancer->size = sojourn_array(setup, "size", SOJOURN_REALS, jobs);
    balancer->finish = sojourn_array(setup, "finish", SOJOURN_REALS, jobs);
    balancer->successor = sojourn_array(setup, "successor", SOJOURN_INTEGERS, jobs);
}

static const char *setup(SojournSetup *setup) {
    if (!setup->data)
        return "it is made by envs.make alone";
    const SojournValue *options = setup->options;
    const TracePart *part = setup->data;
    const double *rates = options[SERVICE_RATES].list;
    const int64_t servers = options[SERVICE_RATES].length;
    const Workload workload = workload_of(options, part);
    if (workload.jobs > MAX_ELEMENTS)
        return sojourn_message("episode_jobs must be at most %" PRId64, (int64_t)MAX_ELEMENTS);
    Tensor *by_speed = tensor_sorting_order(tensor_from(FLOAT64, SHAPE(servers), rates), true);
    Balancer *balancer = by_speed ? memory_allocate(1, sizeof *balancer + (size_t)servers * sizeof(float)) : NULL;
    if (!balancer)
        return failure_message();
    setup->model = balancer;
    *balancer = (Balancer){
        .servers = {servers, rates, by_speed->data, workload.integer_time, options[TIES].number == ARRIVAL_FIRST},
        .workload = workload,
        .horizon = limit_of(options[HORIZON]),
    };
    tensor_assign(&balancer->by_speed, by_speed);
    tensor_assign(&balancer->trace, part->jobs);
    for (int64_t server = 0; server < servers; server++)
        balancer->mean_rate += rates[server] / (double)servers;
    for (int64_t server = 0; server < servers; server++)
        balancer->speeds[server] = logf(bounded(rates[server] / balancer->mean_rate));
    declare_arrays(setup, balancer);

    bool matrix = options[OBSERVATION].number == OBSERVE_PER_SERVER;
    setup->observation[0] = matrix ? servers : servers + 1;
    setup->observation[1] = matrix ? SERVER_FEATURES : 0;
    setup->actions = servers;
    setup->timed = true;
    return NULL;
}

static void follow_rule(const SojournCopy *copy, double parameter, const SojournAction *action) {
    (void)parameter;
    const Cluster cluster = loadbalance_cluster(copy);
    if (has_offer(copy->model, &cluster))
        action->choices[0] = 1 + rules[action->rule].choose(&cluster, (Stream *)action->stream);
}

SojournEnv loadbalance_env = {
    .name = "loadbalance",
    .description = "send each arriving job to one of several servers of different speeds",
    .options =
        {
            {"service_rates", "[0.15,0.25,0.35,0.45,0.55,0.65,0.75,0.85,0.95,1.05]", "Positive[]",
             "For each server, the size that it works off in a unit of time."},
            {"episode_jobs", "1000", "Count", "How many jobs arrive in an episode."},
            {"mean_gap", "55", "Positive",
             "The mean time between two arrivals, before rounding. The times are exponential."},
            {"size_distribution", "pareto", "uniform|pareto", "The distribution of the jobs' sizes."},
            {"min_size", "100", "Positive", "The least size, if sizes are uniform."},
            {"max_size", "1000", "Positive", "The greatest size, if sizes are uniform."},
            {"pareto_shape", "1.5", "Positive", "The tail index, if sizes are Pareto."},
            {"pareto_scale", "100", "Positive", "The least size, if sizes are Pareto."},
            {"size_cap", NULL, "Positive", "Larger jobs are cut to this size."},
            {"integer_time", NULL, "boolean",
             "Whether gaps, sizes and durations are rounded down. They are, unless there is a trace."},
            {"horizon", NULL, "Positive", "The time at which an episode stops, whether its jobs are finished or not."},
            {"ties", "departure_first", "departure_first|arrival_first",
             "The order of events that happen at one instant."},
            {"observation", "park", "queued|park|backlog|per_server", "What the dispatcher sees."},
            {"reward", "time", "time|job",
             "Whether a job's time is charged as it passes, or all at once when the job is sent."},
            {"time_scale", NULL, "Positive",
             "The unit of time in the observations backlog and per_server. It should be about a service time."},
            {"size_norm", NULL, "Positive",
             "The unit of size in the observation queued. By default it is 1000, or twice a trace's mean size."},
        },
    .state_size = sizeof(State),
    .fields = {SOJOURN_FIELD(State, offered), SOJOURN_FIELD(State, total_time_in_system)},
    .metrics = {"time_in_system"},
    .setup = setup,
    .reset = reset,
    .step = step,
    .observe = observe,
    .measure = measure,
    .running_metrics = true,
    .concurrent = true,
    .check = check,
    .release = release,
};

/* The rules choose from a Cluster, so that they also play a whole trace (schedule.h). */
__attribute__((constructor)) static void list_baselines(void) {
    for (int i = 0; i < SOJOURN_MAX_BASELINES && rules[i].name; i++)
        loadbalance_env.baselines[i] = (SojournBaseline){rules[i].name, follow_rule};
}

BUILT_IN_ENV(loadbalance_env)
