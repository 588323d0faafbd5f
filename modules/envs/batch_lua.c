/* sojourn.envs.native: the batch under every Env. */
#include "envs/batch_lua.h"

#include <math.h>
#include <string.h>

#include "core/modules_lua.h"
#include "core/scope.h"
#include "envs/division.h"
#include "envs/library.h"
#include "envs/sharing/shares_lua.h"
#include "random/random_lua.h"
#include "tensor/tensor_lua.h"

enum { MAX_COPIES = 1 << 20 };

static const ObjectType simulator_type = {"sojourn.Simulator", "a simulator", simulator_release};
static const ObjectType batch_type = {"sojourn.Batch", "a batch of environments", batch_free};

/* Of a word among "slow|fast", from 0; or 0 if it is not there. */
static double position_of(const char *word, const char *words) {
    for (int position = 0; *words; position++) {
        size_t length = strcspn(words, "|");
        if (length == strlen(word) && strncmp(words, word, length) == 0)
            return position;
        words += length + (words[length] == '|');
    }
    return 0;
}

/* What it points to lasts for this call. */
static SojournValue read_value(lua_State *L, int index, const SojournOption *option) {
    const char *name = option->name;
    switch (lua_type(L, index)) {
    case LUA_TNIL:
        return (SojournValue){0};
    case LUA_TBOOLEAN:
        return (SojournValue){true, lua_toboolean(L, index)};
    case LUA_TNUMBER:
        return (SojournValue){true, lua_tonumber(L, index)};
    case LUA_TSTRING:
        return (SojournValue){true, position_of(check_string(L, index, name), option->type), lua_tostring(L, index)};
    default:
        break;
    }
    int64_t length = check_list(L, index, name);
    double *list = check_result(L, scope_allocate(length, sizeof *list));
    for (int64_t i = 0; i < length; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, index, i + 1);
        list[i] = check_number(L, -1, name);
    }
    return (SojournValue){true, .list = list, .length = length};
}

static void set_limit(lua_State *L, const char *key, double limit) {
    if (limit == 0)
        return;
    lua_pushnumber(L, limit);
    lua_setfield(L, -2, key);
}

/* Sets a list of the names between the commas, unless `names` is NULL. */
static void set_names(lua_State *L, const char *key, const char *names) {
    if (!names)
        return;
    lua_newtable(L);
    for (lua_Integer count = 1;; count++) {
        names += strspn(names, " ");
        size_t length = strcspn(names, ",");
        lua_pushlstring(L, names, length);
        lua_rawseti(L, -2, count);
        if (!names[length])
            break;
        names += length + 1;
    }
    lua_setfield(L, -2, key);
}

int push_simulator(lua_State *L, const SojournEnv *env, int options, const void *data) {
    SojournValue values[SOJOURN_MAX_OPTIONS];
    for (int i = 0; i < COUNT_NAMED(env->options); i++, lua_pop(L, 1))
        values[i] = read_value(L, push_field(L, options, env->options[i].name), &env->options[i]);
    void **slot = push_owner(L, &simulator_type);
    const Simulator *simulator = *slot = check_result(L, simulator_new(env, values, data));
    lua_newtable(L);
    set_limit(L, "max_steps", (double)simulator->setup.max_steps);
    set_limit(L, "max_time", simulator->setup.max_time);
    set_limit(L, "warmup", simulator->setup.warmup);
    set_names(L, "observation_names", simulator->setup.observation_names);
    set_names(L, "action_names", simulator->setup.action_names);
    set_names(L, "group_names", simulator->setup.group_names);
    return 2;
}

Simulator *check_simulator(lua_State *L, int index) { return check_object(L, index, "the simulator", &simulator_type); }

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
    Simulator *simulator = check_simulator(L, 1);
    const char *name = check_string(L, push_field(L, 2, "name"), "name");
    BatchSettings settings = {.copies = check_integer_field(L, 2, "copies", 1, MAX_COPIES),
                              .max_steps = real_to_integer(limit_field(L, "max_steps", INFINITY)),
                              .max_time = limit_field(L, "max_time", INFINITY),
                              .warmup = limit_field(L, "warmup", 0),
                              .key = check_stream(L, push_field(L, 2, "stream"), "stream")->key};
    void **slot = push_owner(L, &batch_type);
    *slot = check_result(L, batch_new(simulator, name, settings));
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
    const SojournSetup *given = &batch->simulator->setup;
    lua_newtable(L);
    set_list_field(L, "observation", INT64, given->observation, given->observation[1] ? 2 : 1);
    set_element_field(L, "agents", INT64, &(int64_t){given->agents});
    set_element_field(L, "actions", INT64, &(int64_t){given->reals ? given->reals : batch->actions});
    set_element_field(L, "masked", BOOL, &given->masked);
    set_element_field(L, "timed", BOOL, &given->timed);
    set_element_field(L, "partial", BOOL, &given->partial);
    if (given->groups && !given->actions)
        set_list_field(L, "groups", INT64, given->group_sizes, given->groups);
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

/* Sets a metric in the table on top of the stack, a pooled ratio as a pair. Returns the places that it takes. */
static int set_metric(lua_State *L, const SojournSetup *setup, const double *metrics, int place) {
    if (place + 1 == setup->metric_count || strcmp(setup->metrics[place + 1], SOJOURN_OVER) != 0) {
        set_element_field(L, setup->metrics[place], FLOAT64, &metrics[place]);
        return 1;
    }
    set_list_field(L, setup->metrics[place], FLOAT64, &metrics[place], 2);
    return 2;
}

/* (copy, names) -> those of its metrics, so far */
static int measure(lua_State *L) {
    const Batch *batch = check_self(L);
    const Simulator *simulator = batch->simulator;
    const SojournCopy *copy = batch_copy(batch, check_integer(L, 2, "the copy", 1, batch->settings.copies) - 1);
    const int64_t wanted = check_list(L, 3, "the names");
    if (!batch->started || !simulator->env.running_metrics || !simulator->env.measure)
        raise_error(L, "%s has no metrics to give now", batch->name);
    double *metrics = check_result(L, batch_room_for_metrics(batch));
    simulator->env.measure(copy, metrics);
    lua_newtable(L);
    for (int64_t i = 1; i <= wanted; i++) {
        lua_rawgeti(L, 3, i);
        const char *name = check_string(L, -1, "a name"); /* which the list keeps alive */
        lua_pop(L, 1);
        for (int place = 0; place < simulator->setup.metric_count; place++)
            if (strcmp(simulator->setup.metrics[place], name) == 0)
                set_metric(L, &simulator->setup, metrics, place);
    }
    return 1;
}

static void push_episode(lua_State *L, const SojournSetup *setup, const Episode *episode) {
    const SojournCopy *copy = episode->copy;
    lua_createtable(L, 0, 8);
    set_element_field(L, "copy", INT64, &(int64_t){copy->index + 1});
    set_element_field(L, "input", INT64, &copy->input);
    set_element_field(L, "steps", INT64, &copy->steps);
    set_element_field(L, "time", FLOAT64, &copy->time);
    set_element_field(L, "total_reward", FLOAT64, &copy->total_reward);
    set_element_field(L, "reward_rate", FLOAT64, &(double){copy->scored_reward / copy->scored_time});
    if (setup->metric_count == 0)
        return;
    lua_newtable(L);
    for (int place = 0; place < setup->metric_count;)
        place += set_metric(L, setup, episode->metrics, place);
    lua_setfield(L, -2, "metrics");
}

/* (actions, the shares that hold the copies if they are lent) */
static int step(lua_State *L) {
    Batch *batch = check_self(L);
    const Division division = lua_isnoneornil(L, 3) ? division_on_pool(batch) : check_shares(L, 3);
    Transition transition;
    check_status(L, batch_step(batch, to_tensor(L, 2, "the actions", FLOAT64), division, &transition));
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
            push_episode(L, &batch->simulator->setup, &transition.episodes[i]);
            lua_rawseti(L, -2, i + 1);
        }
        lua_setfield(L, -2, "episodes");
    }
    return 5;
}

static int checked_actions(lua_State *L) {
    const Batch *batch = check_self(L);
    return push_tensor(L, batch_checked_actions(batch, to_tensor(L, 2, "the actions", FLOAT64)));
}

static int mark(lua_State *L) {
    check_status(L, batch_mark(check_self(L)));
    return 0;
}

static int go_back(lua_State *L) {
    check_status(L, batch_rewind(check_self(L)));
    return 0;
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
    Tensor **values = check_result(L, scope_allocate(batch_field_count(batch), sizeof(Tensor *)));
    for (int i = 0; i < batch_field_count(batch); i++) {
        const char *name = batch_field_name(batch, i);
        values[i] = optional_tensor(L, push_field(L, 2, name), name, batch_field_dtype(batch, i));
    }
    Sight sight;
    check_status(L, (batch->started || batch_reset(batch, NULL)) && batch_set_fields(batch, values, &sight));
    return push_sight(L, &sight);
}

static int divide_above(lua_State *L) {
    division_set_threshold(optional_number(L, 1, "the seconds", DIVISION_THRESHOLD));
    return 0;
}

NATIVE_MODULE("sojourn.envs.native", .needs = "sojourn.tensor",
              .functions = BINDINGS({"batch", new_batch}, BIND(divide_above)),
              .types = {{&simulator_type},
                        {&batch_type, "",
                         BINDINGS(BIND(spaces), BIND(reset), BIND(observe), BIND(step), BIND(measure), BIND(get_state),
                                  BIND(set_state), BIND(checked_actions), BIND(mark), {"rewind", go_back})}})
