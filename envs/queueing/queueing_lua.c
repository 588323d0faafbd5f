/* sojourn.envs.queueing.native */
#include <string.h>

#include "core/arithmetic.h"
#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/scope.h"
#include "envs/batch_lua.h"
#include "envs/queueing/capped.h"
#include "envs/queueing/play.h"
#include "envs/queueing/rollout.h"
#include "random/random_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static const ObjectType network_type = {"sojourn.queueing.Chain", "a network's chain", memory_free};
static const ObjectType capped_type = {"sojourn.queueing.Capped", "a capped chain", capped_free};

static Network *check_network(lua_State *L) { return check_object(L, 1, "self", &network_type); }
static Capped *check_capped(lua_State *L) { return check_object(L, 1, "self", &capped_type); }
static Tensor *check_states(lua_State *L) { return to_tensor(L, 2, "the states", FLOAT64); }

static int new_network(lua_State *L) {
    Tensor *costs = to_tensor(L, 1, "the costs", FLOAT64), *activities = to_tensor(L, 2, "the activities", INT64);
    Tensor *events = to_tensor(L, 3, "the events", FLOAT64);
    void **slot = push_owner(L, &network_type);
    *slot = check_result(L, network_new(costs, activities, events));
    return 1;
}

static int simulator(lua_State *L) { return push_simulator(L, &queueing_env, 0, check_network(L)); }

static int mask(lua_State *L) {
    const Network *network = check_network(L);
    Tensor *states = check_states(L);
    const int32_t *jobs = network_read_states(network, states);
    return push_tensor(L, jobs ? network_mask(network, jobs, states->shape.size[0]) : NULL);
}

static int neighbours(lua_State *L) {
    const Network *network = check_network(L);
    Tensor *results[2];
    check_status(L, states_with_neighbours(network, check_states(L), results));
    return push_tensors(L, results, 2);
}

static Stream *stream_at(lua_State *L, int list, int64_t index) {
    lua_rawgeti(L, list, index + 1);
    Stream *stream = check_stream(L, -1, "each run's stream");
    lua_pop(L, 1);
    return stream;
}

static void ask_policy(lua_State *L, int policy, Rollout *rollout, const int32_t *states, int64_t rows) {
    size_t mark = scope_mark();
    lua_pushvalue(L, policy);
    push_tensor(L, network_observations(rollout->network, states, rows));
    push_tensor(L, network_mask(rollout->network, states, rows));
    lua_call(L, 2, 2);
    check_status(L, rollout_supply(rollout, to_tensor(L, -2, "the policy's probabilities", FLOAT32),
                                   optional_tensor(L, -1, "the figures", FLOAT64)));
    lua_pop(L, 2);
    scope_release(mark);
}

/* The arguments of `roll_out` and `play`, after the chain and the starts. Streams move on only in a call that
 * succeeds. */
enum { EVENTS = 3, CHOICES, POLICY, SETTINGS };

static Runs check_runs(lua_State *L, const Network *network) {
    Tensor *starts = check_states(L);
    int32_t *jobs = check_result(L, network_read_states(network, starts));
    int64_t count = starts->shape.size[0], *steps = check_result(L, scope_allocate_zeros(count, sizeof *steps));
    return (Runs){count, jobs, steps, copy_streams(L, EVENTS, count), copy_streams(L, CHOICES, count)};
}

/* Adds where the runs ended to the table on the stack, which it returns, and moves their streams on. */
static int finish_runs(lua_State *L, const Network *network, Runs runs) {
    Tensor *jobs = check_result(L, tensor_empty(INT64, SHAPE(runs.count, network->classes)));
    for (int64_t i = 0; i < runs.count * network->classes; i++)
        ((int64_t *)jobs->data)[i] = runs.jobs[i];
    set_tensor_field(L, "jobs", jobs);
    set_tensor_field(L, "steps", tensor_from(INT64, SHAPE(runs.count), runs.steps));
    for (int64_t i = 0; i < runs.count; i++) {
        *stream_at(L, EVENTS, i) = runs.events[i];
        *stream_at(L, CHOICES, i) = runs.choices[i];
    }
    return 1;
}

static void set_record(lua_State *L, const Rollout *rollout) {
    Tensor *states = NULL, *probabilities = NULL, *visits = NULL;
    check_status(L, rollout_record(rollout, &states, &probabilities, &visits));
    set_tensor_field(L, "states", states);
    set_tensor_field(L, "probabilities", probabilities);
    set_tensor_field(L, "visits", visits);
    int64_t skip = rollout->settings.skip, decisions = divide_up(visits->shape.size[0] - 1, skip);
    Shape shape = SHAPE(decisions, rollout->runs.count, rollout->network->stations);
    if (skip > 1)
        set_tensor_field(L, "actions", tensor_from(INT64, shape, rollout->actions));
}

static bool flag_field(lua_State *L, const char *key) {
    return optional_boolean(L, push_field(L, SETTINGS, key), key, false);
}

/* The policy is a function from states and their mask to probabilities and, if it likes, figures. */
static int roll_out(lua_State *L) {
    const Network *network = check_network(L);
    RolloutSettings settings = {check_integer_field(L, SETTINGS, "length", 1, MAX_JOBS), flag_field(L, "by_moves"),
                                flag_field(L, "records"), check_integer_field(L, SETTINGS, "skip", 1, MAX_JOBS),
                                check_integer_field(L, SETTINGS, "cycles", 0, MAX_JOBS)};
    Rollout *rollout = check_result(L, rollout_new(network, check_runs(L, network), settings));
    for (int64_t rows = 1; rows > 0;) {
        const int32_t *states = NULL;
        check_status(L, rollout_advance(rollout, &states, &rows));
        if (rows > 0)
            ask_policy(L, POLICY, rollout, states, rows);
    }
    lua_newtable(L);
    set_tensor_field(L, "sums", tensor_from(FLOAT64, SHAPE(rollout->runs.count, rollout->figure_count), rollout->sums));
    if (settings.records)
        set_record(L, rollout);
    return finish_runs(L, rollout->network, rollout->runs);
}

/* From a `queueing.Shallow`. */
static Shallow *check_shallow(lua_State *L, int index, const Network *network, int64_t outputs) {
    Tensor *first = check_tensor(L, push_field(L, index, "first"), "the first layer");
    Tensor *second = check_tensor(L, push_field(L, index, "second"), "the second layer");
    bool squared = optional_boolean(L, push_field(L, index, "squared"), "squared", false);
    return check_result(L, shallow_new(network, first, second, outputs, squared));
}

/* The policy is a shallow function with a `choice`. */
static int play_runs(lua_State *L) {
    static const char *const choices[] = {"softmax", "greedy", "nonpreemptive", "oldest", NULL};
    const Network *network = check_network(L);
    PlaySettings settings = {check_choice(L, push_field(L, POLICY, "choice"), "the choice", choices),
                             optional_boolean(L, push_field(L, POLICY, "per_job"), "per_job", false),
                             check_integer_field(L, SETTINGS, "length", 1, MAX_JOBS),
                             check_integer_field(L, SETTINGS, "segments", 1, MAX_JOBS),
                             flag_field(L, "by_moves"),
                             check_integer_field(L, SETTINGS, "every", 0, MAX_JOBS),
                             flag_field(L, "measures")};
    Runs runs = check_runs(L, network);
    Played played = {0};
    const Shallow *shallow = check_shallow(L, POLICY, network, network->activity_count);
    check_status(L, play(network, shallow, settings, runs, &played));
    lua_newtable(L);
    set_tensor_field(L, "states", played.states);
    set_tensor_field(L, "probabilities", played.probabilities);
    set_tensor_field(L, "moments", played.moments);
    return finish_runs(L, network, runs);
}

static int drifts(lua_State *L) {
    const Network *network = check_network(L);
    Tensor *states = check_states(L), *results[3];
    check_status(L, shallow_drifts(network, check_shallow(L, 3, network, 1), states, results));
    return push_tensors(L, results, 3);
}

static int new_capped(lua_State *L) {
    const Network *network = check_network(L);
    int32_t cap = (int32_t)check_integer(L, 2, "cap", 1, MAX_CAPPED_STATES);
    void **slot = push_owner(L, &capped_type);
    *slot = check_result(L, capped_new(network, cap));
    return 1;
}

static int capped_states(lua_State *L) {
    const Capped *capped = check_capped(L);
    return push_tensor(L, network_observations(capped->network, capped->jobs, capped->count));
}

static int positions(lua_State *L) {
    const Capped *capped = check_capped(L);
    return push_tensor(L, capped_positions(capped, check_states(L)));
}

static int push_bounds(lua_State *L, const double bounds[2]) {
    lua_pushnumber(L, bounds[0]);
    lua_pushnumber(L, bounds[1]);
    return 2;
}

/* Starts afresh unless it is told to go on, so that the last digits do not depend on what was solved before. */
static int evaluate(lua_State *L) {
    Capped *capped = check_capped(L);
    Tensor *probabilities = check_tensor(L, 2, "the policy's probabilities"), *costs = check_tensor(L, 3, "the costs");
    double bounds[2];
    if (!optional_boolean(L, 5, "goes_on", false))
        memset(capped->values, 0, (size_t)capped->count * sizeof *capped->values);
    check_status(L, capped_evaluate(capped, probabilities, costs, check_number(L, 4, "the tolerance"), bounds));
    return push_bounds(L, bounds);
}

static int improve(lua_State *L) {
    const Capped *capped = check_capped(L);
    Tensor *costs = check_tensor(L, 2, "the costs");
    double bounds[2] = {0};
    push_tensor(L, capped_improve(capped, costs, optional_boolean(L, 3, "idling", false), bounds));
    return 1 + push_bounds(L, bounds);
}

NATIVE_MODULE("sojourn.envs.queueing.native", .needs = "sojourn.envs.native",
              .functions = BINDINGS({"chain", new_network}),
              .types = {
                  {&network_type, .methods = BINDINGS(BIND(simulator), BIND(mask), BIND(neighbours), BIND(roll_out),
                                                      {"play", play_runs}, BIND(drifts), {"capped", new_capped})},
                  {&capped_type,
                   .methods = BINDINGS({"states", capped_states}, BIND(positions), BIND(evaluate), BIND(improve))}})
