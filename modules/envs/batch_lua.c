/* sojourn.envs.native: the batch under every Env. */
#include "envs/batch_lua.h"

#include <math.h>

#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/scope.h"
#include "envs/batch.h"
#include "random/random_lua.h"
#include "tensor/tensor_lua.h"

enum { MAX_COPIES = 1 << 20 };

/* Boxed, so that a batch can take the simulator out of Lua's hands. */
typedef struct {
    Simulator *simulator;
} Box;

static void release_box(void *object) {
    Box *box = object;
    if (box->simulator)
        box->simulator->release(box->simulator);
    memory_free(box);
}

static const ObjectType simulator_type = {"sojourn.Simulator", "a simulator", release_box};
static const ObjectType batch_type = {"sojourn.Batch", "a batch of environments", batch_free};

int push_simulator(lua_State *L, Simulator *simulator) {
    Box *box = simulator ? memory_allocate(1, sizeof *box) : NULL;
    if (!box) {
        if (simulator)
            simulator->release(simulator);
        raise_failure(L);
    }
    box->simulator = simulator;
    *push_owner(L, &simulator_type) = box;
    return 1;
}

void require_envs(lua_State *L) { require_module(L, "sojourn.envs.native"); }

Batch *check_batch(lua_State *L, int index) { return check_object(L, index, "the batch", &batch_type); }

_Thread_local lua_State *batch_caller;

static Batch *check_self(lua_State *L) {
    batch_caller = L;
    return check_object(L, 1, "self", &batch_type);
}

static double limit_field(lua_State *L, const char *key, double fallback) {
    return optional_number(L, push_field(L, 2, key), key, fallback);
}

/* (simulator, {name, copies, stream, max_steps?, max_time?, warmup?}) */
static int new_batch(lua_State *L) {
    Box *box = check_object(L, 1, "the simulator", &simulator_type);
    const char *name = check_string(L, push_field(L, 2, "name"), "name");
    BatchSettings settings = {.copies = check_integer_field(L, 2, "copies", 1, MAX_COPIES),
                              .max_steps = real_to_integer(limit_field(L, "max_steps", INFINITY)),
                              .max_time = limit_field(L, "max_time", INFINITY),
                              .warmup = limit_field(L, "warmup", 0),
                              .key = check_stream(L, push_field(L, 2, "stream"), "stream")->key};
    Simulator *simulator = box->simulator;
    if (!simulator)
        raise_error(L, "this simulator already belongs to a batch");
    void **slot = push_owner(L, &batch_type);
    box->simulator = NULL;
    *slot = batch_new(simulator, name, settings);
    check_status(L, *slot != NULL);
    return 1;
}

static void set_list_field(lua_State *L, const char *key, DType dtype, const void *values, int count) {
    lua_createtable(L, count, 0);
    for (int i = 0; i < count; i++) {
        push_element(L, offset_by(values, dtype, i), dtype);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, key);
}

static void set_element_field(lua_State *L, const char *key, DType dtype, const void *value) {
    push_element(L, value, dtype);
    lua_setfield(L, -2, key);
}

static int spaces(lua_State *L) {
    const Batch *batch = check_self(L);
    const Spaces *given = &batch->simulator->spaces;
    lua_newtable(L);
    set_list_field(L, "observation", INT64, given->observation, given->observation[1] ? 2 : 1);
    set_element_field(L, "agents", INT64, &(int64_t){given->agents});
    set_element_field(L, "actions", INT64, &(int64_t){given->reals ? given->reals : batch->actions});
    set_element_field(L, "masked", BOOL, &given->masked);
    set_element_field(L, "timed", BOOL, &given->timed);
    set_element_field(L, "partial", BOOL, &given->partial);
    if (given->grouped)
        set_list_field(L, "groups", INT64, given->sizes, given->groups);
    if (given->reals) {
        set_list_field(L, "low", FLOAT64, given->low, given->reals);
        set_list_field(L, "high", FLOAT64, given->high, given->reals);
    }
    return 1;
}

static void set_if_present(lua_State *L, const char *key, Tensor *tensor) {
    if (tensor)
        set_tensor_field(L, key, tensor);
}

static void push_info(lua_State *L, const Sight *sight) {
    lua_newtable(L);
    set_if_present(L, "mask", sight->mask);
    set_if_present(L, "active", sight->active);
}

static int push_sight(lua_State *L, const Sight *sight) {
    push_tensor(L, sight->observation);
    push_info(L, sight);
    return 2;
}

static int observe(lua_State *L) {
    Sight sight;
    check_status(L, batch_observe(check_self(L), &sight));
    return push_sight(L, &sight);
}

static int reset(lua_State *L) {
    Batch *batch = check_self(L);
    check_status(L, batch_reset(batch, optional_tensor(L, 2, "inputs", FLOAT64)));
    observe(L);
    set_tensor_field(L, "episode_start", tensor_full(BOOL, SHAPE(batch->rows), true));
    return 2;
}

static void push_episode(lua_State *L, const Simulator *simulator, const Episode *episode) {
    const Copy *copy = episode->copy;
    lua_createtable(L, 0, 8);
    set_element_field(L, "copy", INT64, &(int64_t){copy->index + 1});
    set_element_field(L, "input", INT64, &copy->input);
    set_element_field(L, "steps", INT64, &copy->steps);
    set_element_field(L, "time", FLOAT64, &copy->time);
    set_element_field(L, "total_reward", FLOAT64, &copy->total_reward);
    set_element_field(L, "reward_rate", FLOAT64, &(double){copy->scored_reward / copy->scored_time});
    if (!simulator->metrics[0])
        return;
    lua_newtable(L);
    for (int i = 0; simulator->metrics[i]; i++)
        set_element_field(L, simulator->metrics[i], FLOAT64, &episode->metrics[i]);
    lua_setfield(L, -2, "metrics");
}

static int step(lua_State *L) {
    Batch *batch = check_self(L);
    Transition transition;
    check_status(L, batch_step(batch, to_tensor(L, 2, "the actions", FLOAT64), &transition));
    push_tensor(L, transition.next.observation);
    push_tensor(L, transition.reward);
    push_tensor(L, transition.terminated);
    push_tensor(L, transition.truncated);
    push_info(L, &transition.next);
    set_if_present(L, "duration", transition.duration);
    if (transition.episode_count > 0) {
        set_tensor_field(L, "episode_start", transition.episode_start);
        set_tensor_field(L, "final_observation", transition.final.observation);
        set_if_present(L, "final_mask", transition.final.mask);
        lua_createtable(L, (int)transition.episode_count, 0);
        for (int64_t i = 0; i < transition.episode_count; i++) {
            push_episode(L, batch->simulator, &transition.episodes[i]);
            lua_rawseti(L, -2, i + 1);
        }
        lua_setfield(L, -2, "episodes");
    }
    return 5;
}

/* Empty before the first reset. */
static int get_state(lua_State *L) {
    const Batch *batch = check_self(L);
    lua_newtable(L);
    for (int i = 0; batch->started && i < batch_field_count(batch); i++)
        set_tensor_field(L, batch_field_name(batch, i), batch_get_field(batch, i));
    return 1;
}

static int set_state(lua_State *L) {
    Batch *batch = check_self(L);
    Tensor **values = scope_allocate(batch_field_count(batch), sizeof(Tensor *));
    if (!values)
        raise_failure(L);
    for (int i = 0; i < batch_field_count(batch); i++) {
        const char *name = batch_field_name(batch, i);
        values[i] = optional_tensor(L, push_field(L, 2, name), name, batch_field_dtype(batch, i));
    }
    Sight sight;
    check_status(L, (batch->started || batch_reset(batch, NULL)) && batch_set_fields(batch, values, &sight));
    return push_sight(L, &sight);
}

static int open_envs(lua_State *L) {
    static const luaL_Reg functions[] = {{"batch", new_batch}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"spaces", spaces},       {"reset", reset},         {"observe", observe}, {"step", step},
        {"get_state", get_state}, {"set_state", set_state}, {NULL, NULL},
    };
    require_tensor(L);
    define_type(L, &simulator_type, NULL, NULL, NULL);
    define_type(L, &batch_type, "", methods, NULL);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.envs.native", open_envs)
