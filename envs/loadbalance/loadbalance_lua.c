/* sojourn.envs.loadbalance.native. Most functions take the batch of a load-balancing env first. */
#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "envs/loadbalance/rollout.h"
#include "envs/loadbalance/schedule.h"
#include "envs/loadbalance/simulator.h"
#include "random/random_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

/* (options, trace?, {first, count, origin, disjoint}?) */
static int simulator(lua_State *L) {
    TracePart part = {0};
    if (!lua_isnoneornil(L, 2)) {
        part.jobs = check_result(L, tensor_packed(check_tensor(L, 2, "the trace"), FLOAT64));
        int64_t length = tensor_last_size(part.jobs);
        check_status(L, tensor_check_shape(part.jobs, "the trace", SHAPE(2, length)));
        part.first = check_integer_field(L, 3, "first", 1, length) - 1;
        part.count = check_integer_field(L, 3, "count", 1, length - part.first);
        part.origin = check_number_field(L, 3, "origin");
        part.disjoint = optional_boolean(L, push_field(L, 3, "disjoint"), "disjoint", false);
    }
    return push_simulator(L, &loadbalance_env, 1, &part);
}

static const Balancer *check_balancer(lua_State *L) {
    const Simulator *simulator = check_batch(L, 1)->simulator;
    if (simulator->env.step != loadbalance_env.step)
        raise_error(L, "expected a loadbalance env");
    return simulator->setup.model;
}

static const Rule *check_rule(lua_State *L, int index) {
    const char *names[SOJOURN_MAX_BASELINES + 1] = {0};
    for (int i = 0; i < SOJOURN_MAX_BASELINES; i++)
        names[i] = loadbalance_env.baselines[i].name;
    return &rules[check_choice(L, index, "the rule", names)];
}

/* (batch): count, queued, backlog and mixed, as [copies, servers, 4]. */
static int views(lua_State *L) {
    const Balancer *balancer = check_balancer(L);
    int64_t servers = balancer->servers.servers;
    const Batch *batch = check_batch(L, 1);
    Tensor *result = check_result(L, tensor_empty(FLOAT64, SHAPE(batch->rows, servers, 4)));
    double *out = result->data;
    for (int64_t i = 0; i < batch->rows; i++) {
        if (!batch->started || *loadbalance_cluster(batch_copy(batch, i)).offered >= balancer->workload.jobs)
            raise_error(L, "loadbalance: call reset() first");
        Cluster cluster = loadbalance_cluster(batch_copy(batch, i));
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
    const Workload *workload = &check_balancer(L)->workload;
    int64_t input = check_integer(L, 2, "the input", 1, INT64_MAX);
    uint64_t key = key_with_integer(check_batch(L, 1)->settings.key, input);
    Tensor *arrival = check_result(L, tensor_empty(FLOAT64, SHAPE(workload->jobs)));
    Tensor *size = check_result(L, tensor_empty(FLOAT64, SHAPE(workload->jobs)));
    check_status(L, workload_draw(workload, key, input, arrival->data, size->data));
    return push_tensors(L, (Tensor *[]){arrival, size}, 2);
}

/* (batch, arrival, size, rule, stream) or (batch, arrival, size, actions): each job's action, start and finish. */
static int play(lua_State *L) {
    const Servers *servers = &check_balancer(L)->servers;
    bool by_rule = lua_type(L, 4) == LUA_TSTRING;
    Schedule schedule = {.arrival = to_tensor(L, 2, "arrival", FLOAT64),
                         .size = to_tensor(L, 3, "size", FLOAT64),
                         .action = by_rule ? NULL : to_tensor(L, 4, "the actions", FLOAT64)};
    const Rule *rule = by_rule ? check_rule(L, 4) : NULL;
    check_status(L, schedule_play(&schedule, servers, rule, by_rule ? check_stream(L, 5, "the stream") : NULL));
    return push_tensors(L, (Tensor *[]){schedule.action, schedule.start, schedule.finish}, 3);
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
    int64_t longest = check_balancer(L)->workload.jobs;
    Batch *batch = check_batch(L, 1);
    Stream *streams = copy_streams(L, 2, batch->rows);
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

NATIVE_MODULE("sojourn.envs.loadbalance.native", .needs = "sojourn.envs.native",
              .functions = BINDINGS(BIND(simulator), BIND(views), BIND(jobs), BIND(play), BIND(rollouts),
                                    BIND(quantiles)))
