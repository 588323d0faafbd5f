/* sojourn.envs.loadbalance.native. Most functions take the batch of a load-balancing env first. */
#include "core/modules_lua.h"
#include "core/scope.h"
#include "envs/batch_lua.h"
#include "envs/loadbalance/rollout.h"
#include "envs/loadbalance/schedule.h"
#include "envs/loadbalance/simulator.h"
#include "random/random_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static bool flag_field(lua_State *L, const char *key) { return optional_boolean(L, push_field(L, 1, key), key, false); }

static double limit_field(lua_State *L, const char *key) {
    return optional_number(L, push_field(L, 1, key), key, INFINITY);
}

static int choice_field(lua_State *L, const char *key, const char *const choices[]) {
    return check_choice(L, push_field(L, 1, key), key, choices);
}

static Tensor *packed(lua_State *L, Tensor *tensor) { return check_result(L, tensor_packed(tensor, FLOAT64)); }

/* The trace is [2, jobs]: arrivals, then sizes. */
static void read_trace(lua_State *L, Problem *problem) {
    Tensor *trace = problem->trace = packed(L, check_tensor(L, 2, "the trace"));
    int64_t length = tensor_last_size(trace);
    check_status(L, tensor_check_shape(trace, "the trace", SHAPE(2, length)));
    int64_t first = check_integer_field(L, 3, "first", 1, length) - 1;
    Workload *workload = &problem->workload;
    workload->trace_arrival = (const double *)trace->data + first;
    workload->trace_size = workload->trace_arrival + length;
    workload->trace_jobs = check_integer_field(L, 3, "count", workload->jobs, length - first);
    workload->trace_origin = check_number_field(L, 3, "origin");
    workload->disjoint = optional_boolean(L, push_field(L, 3, "disjoint"), "disjoint", false);
}

/* (options, trace?, {first, count, origin, disjoint}?) */
static int simulator(lua_State *L) {
    static const char *const observations[] = {"queued", "park", "backlog", "per_server", NULL};
    static const char *const rewards[] = {"time", "job", NULL}, *const sizes[] = {"uniform", "pareto", NULL};
    static const char *const ties[] = {"departure_first", "arrival_first", NULL};
    lua_settop(L, 3);
    Tensor *rates = packed(L, to_tensor(L, push_field(L, 1, "service_rates"), "service_rates", FLOAT64));
    if (tensor_count(rates) == 0)
        raise_error(L, "service_rates must name at least one server");
    check_status(L, tensor_check_shape(rates, "service_rates", SHAPE(tensor_count(rates))));
    Tensor *by_speed = check_result(L, tensor_sorting_order(rates, true));
    bool integer_time = flag_field(L, "integer_time");
    Problem problem = {
        .servers = {tensor_count(rates), rates->data, by_speed->data, integer_time, choice_field(L, "ties", ties)},
        .workload = {.jobs = check_integer_field(L, 1, "jobs", 1, MAX_ELEMENTS),
                     .integer_time = integer_time,
                     .pareto = choice_field(L, "size_distribution", sizes),
                     .mean_gap = check_number_field(L, 1, "mean_gap"),
                     .min_size = check_number_field(L, 1, "min_size"),
                     .max_size = check_number_field(L, 1, "max_size"),
                     .pareto_shape = check_number_field(L, 1, "pareto_shape"),
                     .pareto_scale = check_number_field(L, 1, "pareto_scale"),
                     .size_cap = limit_field(L, "size_cap")},
        .observation = (Observation)choice_field(L, "observation", observations),
        .job_reward = choice_field(L, "reward", rewards),
        .horizon = limit_field(L, "horizon"),
        .time_scale = check_number_field(L, 1, "time_scale"),
        .size_norm = check_number_field(L, 1, "size_norm"),
        .rates = rates,
        .by_speed = by_speed,
    };
    if (!lua_isnil(L, 2))
        read_trace(L, &problem);
    return push_simulator(L, loadbalance_simulator(&problem));
}

static const Problem *check_problem(lua_State *L) {
    const Problem *problem = loadbalance_problem(check_batch(L, 1)->simulator);
    if (!problem)
        raise_error(L, "expected a loadbalance env");
    return problem;
}

static Cluster check_cluster(lua_State *L, const Batch *batch, int64_t index) {
    Cluster cluster = loadbalance_cluster(batch->simulator, batch_copy(batch, index));
    if (!batch->started || *cluster.offered >= loadbalance_problem(batch->simulator)->workload.jobs)
        raise_error(L, "loadbalance: call reset() first");
    return cluster;
}

/* (batch, rule, stream): the rule's action in each copy. */
static int choose(lua_State *L) {
    check_problem(L);
    const Batch *batch = check_batch(L, 1);
    Rule rule = (Rule)check_choice(L, 2, "the rule", rule_names);
    Stream *stream = check_stream(L, 3, "the stream");
    Tensor *actions = check_result(L, tensor_empty(INT64, SHAPE(batch->rows)));
    for (int64_t i = 0; i < batch->rows; i++) {
        Cluster cluster = check_cluster(L, batch, i);
        ((int64_t *)actions->data)[i] = rule_choose(rule, &cluster, stream) + 1;
    }
    return push_tensor(L, actions);
}

/* (batch): count, queued, backlog and mixed, as [copies, servers, 4]. */
static int views(lua_State *L) {
    int64_t servers = check_problem(L)->servers.servers;
    const Batch *batch = check_batch(L, 1);
    Tensor *result = check_result(L, tensor_empty(FLOAT64, SHAPE(batch->rows, servers, 4)));
    double *out = result->data;
    for (int64_t i = 0; i < batch->rows; i++) {
        Cluster cluster = check_cluster(L, batch, i);
        for (int64_t server = 0; server < servers; server++) {
            *out++ = (double)cluster.count[server];
            *out++ = cluster.queued[server];
            *out++ = cluster_backlog(&cluster, server, cluster_now(&cluster));
            *out++ = cluster_mixed(&cluster, server, cluster_now(&cluster));
        }
    }
    return push_tensor(L, result);
}

/* (batch, input): the arrivals and sizes of that episode. */
static int jobs(lua_State *L) {
    const Workload *workload = &check_problem(L)->workload;
    int64_t input = check_integer(L, 2, "the input", 1, INT64_MAX);
    uint64_t key = key_with_integer(check_batch(L, 1)->settings.key, input);
    Tensor *arrival = check_result(L, tensor_empty(FLOAT64, SHAPE(workload->jobs)));
    Tensor *size = check_result(L, tensor_empty(FLOAT64, SHAPE(workload->jobs)));
    check_status(L, workload_draw(workload, key, input, arrival->data, size->data));
    push_tensor(L, arrival);
    push_tensor(L, size);
    return 2;
}

/* (batch, arrival, size, rule, stream) or (batch, arrival, size, actions): each job's action, start and finish. */
static int play(lua_State *L) {
    const Servers *servers = &check_problem(L)->servers;
    bool by_rule = lua_type(L, 4) == LUA_TSTRING;
    Schedule schedule = {.arrival = to_tensor(L, 2, "arrival", FLOAT64),
                         .size = to_tensor(L, 3, "size", FLOAT64),
                         .action = by_rule ? NULL : to_tensor(L, 4, "the actions", FLOAT64)};
    Rule rule = by_rule ? (Rule)check_choice(L, 4, "the rule", rule_names) : RULE_COUNT;
    check_status(L, schedule_play(&schedule, servers, rule, by_rule ? check_stream(L, 5, "the stream") : NULL));
    push_tensor(L, schedule.action);
    push_tensor(L, schedule.start);
    push_tensor(L, schedule.finish);
    return 3;
}

enum { NETWORK = 3, OBSERVATION, LOGITS }; /* on the stack during `rollouts` */

static Tensor *ask_network(void *context, Tensor *observation) {
    lua_State *L = context;
    if (lua_gettop(L) < OBSERVATION)
        push_tensor(L, observation);
    lua_settop(L, OBSERVATION);
    lua_pushvalue(L, NETWORK);
    lua_pushvalue(L, OBSERVATION);
    lua_call(L, 1, 1);
    return check_tensor(L, LOGITS, "the network's output");
}

/* (batch, streams, network). The streams are left as they were. */
static int rollouts(lua_State *L) {
    int64_t longest = check_problem(L)->workload.jobs;
    Batch *batch = check_batch(L, 1);
    if (check_list(L, 2, "the streams") != batch->rows)
        raise_argument(L, 2, "the streams", "a list with one for each copy");
    Stream *streams = scope_allocate(batch->rows, sizeof *streams);
    if (!streams)
        raise_failure(L);
    for (int64_t copy = 0; copy < batch->rows; copy++) {
        lua_rawgeti(L, 2, copy + 1);
        streams[copy] = *check_stream(L, -1, "each copy's stream");
        lua_pop(L, 1);
    }
    lua_settop(L, NETWORK);
    Rollouts played;
    check_status(L, rollouts_play(&played, batch, longest, streams, ask_network, L));
    lua_newtable(L);
    set_tensor_field(L, "observations", played.observations);
    set_tensor_field(L, "actions", played.actions);
    set_tensor_field(L, "rewards", played.rewards);
    set_tensor_field(L, "durations", played.durations);
    set_tensor_field(L, "steps", played.steps);
    set_tensor_field(L, "time_in_system", played.time_in_system);
    return 1;
}

static int quantiles(lua_State *L) {
    Tensor *values = to_tensor(L, 1, "the values", FLOAT64);
    return push_tensor(L, select_quantiles(values, to_tensor(L, 2, "the shares", FLOAT64)));
}

static int open_loadbalance(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"simulator", simulator}, {"choose", choose},     {"views", views},         {"jobs", jobs},
        {"play", play},           {"rollouts", rollouts}, {"quantiles", quantiles}, {NULL, NULL},
    };
    require_envs(L);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.envs.loadbalance.native", open_loadbalance)
