/* Load balancing as in Mao, Venkatakrishnan, Schwarzkopf and Alizadeh (2019), and in Park. */
#include "envs/loadbalance/simulator.h"

#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "tensor/operations.h"

enum { SERVER_FEATURES = 5 };
static const double MOST_QUEUED = 20, LARGEST_SIZE = 10, PARK_LIMIT = 500000;

typedef struct {
    Simulator simulator;
    Problem problem;
    size_t offered, total_time, count, first, last, queued, free_at, departure, arrival, size, finish,
        successor; /* offsets */
    double mean_rate;
    float *speeds;     /* ln(rate / mean rate) of each server */
    float *logarithms; /* scratch, so that an observation's are taken in one vectorised call */
    float storage[];
} Balancer;

Cluster loadbalance_cluster(const Simulator *simulator, const Copy *copy) {
    const Balancer *balancer = (const Balancer *)simulator;
    return (Cluster){.servers = &balancer->problem.servers,
                     .arrival = copy_field(copy, balancer->arrival),
                     .size = copy_field(copy, balancer->size),
                     .offered = copy_field(copy, balancer->offered),
                     .finish = copy_field(copy, balancer->finish),
                     .successor = copy_field(copy, balancer->successor),
                     .count = copy_field(copy, balancer->count),
                     .first = copy_field(copy, balancer->first),
                     .last = copy_field(copy, balancer->last),
                     .queued = copy_field(copy, balancer->queued),
                     .free_at = copy_field(copy, balancer->free_at),
                     .departure = copy_field(copy, balancer->departure)};
}

static bool has_offer(const Problem *problem, const Cluster *cluster) {
    return *cluster->offered < problem->workload.jobs && cluster_now(cluster) < problem->horizon;
}

static bool reset(Simulator *simulator, Copy *copy) {
    const Balancer *balancer = (Balancer *)simulator;
    const Problem *problem = &balancer->problem;
    const Cluster cluster = loadbalance_cluster(simulator, copy);
    cluster_start(&cluster);
    double *arrival = copy_field(copy, balancer->arrival);
    if (!workload_draw(&problem->workload, copy->key, copy->input, arrival, copy_field(copy, balancer->size)))
        return false;
    return arrival[0] < problem->horizon ||
           fail("loadbalance: horizon is %g, but the first job of input %" PRId64 " arrives at %g", problem->horizon,
                copy->input, arrival[0]);
}

static double last_finish(const Cluster *cluster) {
    double last = 0;
    for (int64_t server = 0; server < cluster->servers->servers; server++)
        last = fmax(last, cluster->free_at[server]);
    return last;
}

static bool step(Simulator *simulator, Copy *copy, const void *actions, Outcome *outcome) {
    const Balancer *balancer = (Balancer *)simulator;
    const Problem *problem = &balancer->problem;
    const Cluster cluster = loadbalance_cluster(simulator, copy);
    if (!has_offer(problem, &cluster)) /* the episode ended, and the next one failed to start */
        return fail("loadbalance: no job is on offer; call reset()");
    int64_t server = *(const int64_t *)actions - 1;
    double now = cluster_now(&cluster), horizon = problem->horizon;
    cluster_send(&cluster, server);
    double time_in_system = (cluster.free_at[server] < horizon ? cluster.free_at[server] : horizon) - now;
    *(double *)copy_field(copy, balancer->total_time) += time_in_system;

    bool goes_on = has_offer(problem, &cluster);
    double next = goes_on ? cluster_now(&cluster) : isinf(horizon) ? last_finish(&cluster) : horizon;
    double spent = cluster_advance(&cluster, now, next);
    outcome->rewards[0] = 0 - (problem->job_reward ? time_in_system : spent); /* never -0 */
    outcome->duration = next - now;
    outcome->truncated = !goes_on && (*cluster.offered < problem->workload.jobs || last_finish(&cluster) > horizon);
    outcome->terminated = !goes_on && !outcome->truncated;
    return true;
}

static inline float at_most(double value, double limit) { return (float)(value < limit ? value : limit); }

/* Within the range where float32 has a finite logarithm. */
static inline float bounded(double value) { return at_most(value > 1e-30 ? value : 1e-30, 1e30); }

/* Sets ln(1 + backlog) of each server, then the job's ln(size), all in the time scale. */
static void observe_backlogs(const Balancer *balancer, const Cluster *cluster, float *out) {
    int64_t servers = cluster->servers->servers;
    double now = cluster_now(cluster), unit = 1 / balancer->problem.time_scale;
    for (int64_t server = 0; server < servers; server++)
        out[server] = bounded(1 + cluster_backlog(cluster, server, now) * unit);
    out[servers] = bounded(cluster->size[*cluster->offered] / balancer->mean_rate * unit);
    kernels_float32()->log(out, out, servers + 1);
}

static void observe_per_server(const Balancer *balancer, const Cluster *cluster, float *out) {
    int64_t servers = cluster->servers->servers;
    double now = cluster_now(cluster), size = cluster->size[*cluster->offered];
    double unit = 1 / balancer->problem.time_scale, total = 0;
    float *backlogs = balancer->logarithms, *completions = backlogs + servers + 1;
    observe_backlogs(balancer, cluster, backlogs);
    for (int64_t server = 0; server < servers; server++) {
        double completion = cluster_backlog(cluster, server, now) + size / cluster->servers->rates[server];
        completions[server] = bounded(completion * unit);
        total += backlogs[server];
    }
    kernels_float32()->log(completions, completions, servers);
    float mean = (float)(total / (double)servers);
    for (int64_t server = 0; server < servers; server++, out += SERVER_FEATURES) {
        out[0] = backlogs[server];
        out[1] = completions[server];
        out[2] = balancer->speeds[server];
        out[3] = backlogs[servers];
        out[4] = mean;
    }
}

VECTORISED static bool observe(Simulator *simulator, const Copy *copy, const View *view) {
    const Balancer *balancer = (Balancer *)simulator;
    const Problem *problem = &balancer->problem;
    const Cluster cluster = loadbalance_cluster(simulator, copy);
    if (!has_offer(problem, &cluster))
        return true;
    int64_t servers = problem->servers.servers;
    double now = cluster_now(&cluster), size = cluster.size[*cluster.offered];
    float *out = view->observation;
    switch (problem->observation) {
    case OBSERVE_QUEUED:
        for (int64_t server = 0; server < servers; server++)
            out[server] = at_most(cluster.queued[server] / (5 * problem->size_norm), MOST_QUEUED);
        out[servers] = at_most(size / problem->size_norm, LARGEST_SIZE);
        break;
    case OBSERVE_PARK:
        for (int64_t server = 0; server < servers; server++)
            out[server] = at_most(cluster_mixed(&cluster, server, now), PARK_LIMIT);
        out[servers] = at_most(size, PARK_LIMIT);
        break;
    case OBSERVE_BACKLOG:
        observe_backlogs(balancer, &cluster, out);
        break;
    case OBSERVE_PER_SERVER:
        observe_per_server(balancer, &cluster, out);
        break;
    }
    return true;
}

/* A window that comes again is no new sample, so it gets no score. */
static bool measure(Simulator *simulator, const Copy *copy, double *metrics) {
    const Balancer *balancer = (Balancer *)simulator;
    double total = *(double *)copy_field(copy, balancer->total_time);
    double jobs = (double)*(int64_t *)copy_field(copy, balancer->offered);
    metrics[0] = workload_repeats(&balancer->problem.workload, copy->input) ? NAN : total / jobs;
    return true;
}

static bool check(Simulator *simulator, const Copy *copy) {
    const Problem *problem = &((Balancer *)simulator)->problem;
    const Cluster cluster = loadbalance_cluster(simulator, copy);
    if (*cluster.offered < 0 || !has_offer(problem, &cluster))
        return fail("offered must be from 0 to %" PRId64 ", and the next job must arrive before the horizon",
                    problem->workload.jobs - 1);
    for (int64_t job = 0; job < problem->workload.jobs; job++) {
        double arrival = cluster.arrival[job], size = cluster.size[job];
        if (!(arrival >= (job > 0 ? cluster.arrival[job - 1] : 0) && size > 0 && isfinite(arrival + size)))
            return fail("job %" PRId64 " must have a finite size above 0, and arrive no earlier than the one before",
                        job + 1);
    }
    return cluster_check(&cluster);
}

static void release(void *simulator) {
    Balancer *balancer = simulator;
    tensor_assign(&balancer->problem.rates, NULL);
    tensor_assign(&balancer->problem.by_speed, NULL);
    tensor_assign(&balancer->problem.trace, NULL);
    memory_free(balancer);
}

const Problem *loadbalance_problem(const Simulator *simulator) {
    return simulator->step == step ? &((const Balancer *)simulator)->problem : NULL;
}

static void declare_state(Balancer *balancer, int64_t servers, int64_t jobs) {
    Simulator *simulator = &balancer->simulator;
    balancer->offered = simulator_declare(simulator, "offered", FIELD_INTEGERS, 0);
    balancer->total_time = simulator_declare(simulator, "total_time_in_system", FIELD_REALS, 0);
    balancer->count = simulator_declare(simulator, "count", FIELD_INTEGERS, servers);
    balancer->first = simulator_declare(simulator, "first", FIELD_INTEGERS, servers);
    balancer->last = simulator_declare(simulator, "last", FIELD_INTEGERS, servers);
    balancer->queued = simulator_declare(simulator, "queued", FIELD_REALS, servers);
    balancer->free_at = simulator_declare(simulator, "free_at", FIELD_REALS, servers);
    balancer->departure = simulator_declare(simulator, "departure", FIELD_REALS, servers);
    balancer->arrival = simulator_declare(simulator, "arrival", FIELD_REALS, jobs);
    balancer->size = simulator_declare(simulator, "size", FIELD_REALS, jobs);
    balancer->finish = simulator_declare(simulator, "finish", FIELD_REALS, jobs);
    balancer->successor = simulator_declare(simulator, "successor", FIELD_INTEGERS, jobs);
}

Simulator *loadbalance_simulator(const Problem *problem) {
    int64_t servers = problem->servers.servers;
    Balancer *balancer = memory_allocate(1, sizeof *balancer + (size_t)(3 * servers + 1) * sizeof(float));
    if (!balancer)
        return NULL;
    bool matrix = problem->observation == OBSERVE_PER_SERVER;
    *balancer = (Balancer){
        .simulator = {.spaces = {.agents = 1,
                                 .observation = {matrix ? servers : servers + 1, matrix ? SERVER_FEATURES : 0},
                                 .groups = 1,
                                 .sizes = {servers},
                                 .timed = true},
                      .metrics = {"time_in_system"},
                      .reset = reset,
                      .step = step,
                      .observe = observe,
                      .measure = measure,
                      .check = check,
                      .release = release},
        .problem = *problem,
        .speeds = balancer->storage,
        .logarithms = balancer->storage + servers,
    };
    tensor_keep(problem->rates);
    tensor_keep(problem->by_speed);
    tensor_keep(problem->trace);
    for (int64_t server = 0; server < servers; server++)
        balancer->mean_rate += problem->servers.rates[server] / (double)servers;
    for (int64_t server = 0; server < servers; server++)
        balancer->speeds[server] = logf(bounded(problem->servers.rates[server] / balancer->mean_rate));
    declare_state(balancer, servers, problem->workload.jobs);
    return &balancer->simulator;
}
