/* sojourn.envs.scripted.native: an env in C whose rules are a Lua environment's methods.
 *
 * An error in a method jumps through the batch, which holds nothing outside the scope. */
#include <inttypes.h>
#include <string.h>

#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "random/random_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

/* The key of a weak table from each simulator's setup to its script: a list of instances, with `start` and `measure`.
 */
static const char scripts;

/* One callback's view of Lua. */
typedef struct {
    lua_State *L;
    int top, script, instance;
    const char *method;
} Call;

/* The first callback of a batch's call leaves the script on the stack, under the simulator's address, for the others.
 */
static Call begin(const SojournCopy *copy) {
    lua_State *L = batch_caller;
    if (lua_gettop(L) == 0 || lua_touserdata(L, -1) != copy->model) {
        luaL_checkstack(L, 2 * LUA_MINSTACK, NULL);
        lua_rawgetp(L, LUA_REGISTRYINDEX, &scripts);
        if (lua_rawgetp(L, -1, copy->model) != LUA_TTABLE)
            raise_error(L, "the environment of this batch is gone");
        lua_pushlightuserdata(L, (void *)copy->model);
    }
    const int top = lua_gettop(L);
    if (lua_rawgeti(L, top - 1, copy->index + 1) != LUA_TTABLE)
        raise_error(L, "the environment of this batch is gone");
    return (Call){L, top, top - 1, top + 1};
}

static void finish(const Call *call) { lua_settop(call->L, call->top); }

static void push_method(Call *call, int owner, const char *name) {
    call->method = name;
    lua_getfield(call->L, owner, name);
    lua_pushvalue(call->L, call->instance);
}

static void invoke(const Call *call, int arguments, int results) {
    lua_call(call->L, 1 + arguments, results);
    batch_caller = call->L; /* the method may have stepped another batch from a coroutine */
}

/* Placed at the method's definition, since it has returned by now. */
static _Noreturn void refuse(const Call *call, const char *expected, const char *got) {
    lua_State *L = call->L;
    lua_Debug method = {.source = "?"};
    if (lua_getfield(L, call->instance, call->method) == LUA_TFUNCTION)
        lua_getinfo(L, ">S", &method);
    if (is_own_source(method.source)) /* then the fault is in a state that the user has set */
        raise_error(L, "%s() must return %s, got %s", call->method, expected, got);
    lua_pushfstring(L, "%s:%d: %s() must return %s, got %s",
                    method.source[0] == '@' ? method.source + 1 : method.short_src, method.linedefined, call->method,
                    expected, got);
    lua_error(L);
    __builtin_unreachable();
}

/* Appends the values at `index`: one, a tensor, or lists of those to any depth that an observation can have. */
static void read_values(const Call *call, int index, DType dtype, void *out, int64_t room, int64_t *count, int depth) {
    lua_State *L = call->L;
    int type = lua_type(L, index);
    if (type == LUA_TBOOLEAN || type == LUA_TNUMBER) {
        if (*count < room)
            element_set(offset_by(out, dtype, *count), dtype,
                        type == LUA_TNUMBER ? lua_tonumber(L, index) : lua_toboolean(L, index));
        ++*count;
    } else if (type == LUA_TTABLE && depth < MAX_RANK) {
        for (lua_Integer i = 1, length = (lua_Integer)lua_rawlen(L, index); i <= length; i++) {
            const int entry = lua_rawgeti(L, index, i);
            if (entry == LUA_TBOOLEAN && dtype == BOOL && *count < room) /* the usual entries, without a call */
                ((bool *)out)[(*count)++] = lua_toboolean(L, -1);
            else if (entry == LUA_TNUMBER && dtype == FLOAT32 && *count < room)
                ((float *)out)[(*count)++] = (float)lua_tonumber(L, -1);
            else
                read_values(call, lua_gettop(L), dtype, out, room, count, depth + 1);
            lua_pop(L, 1);
        }
    } else if (test_tensor(L, index)) {
        const Tensor *values = check_result(L, tensor_packed(tensor_detach(test_tensor(L, index)), FLOAT64));
        for (int64_t i = 0; i < tensor_count(values); i++, ++*count)
            if (*count < room)
                element_set(offset_by(out, dtype, *count), dtype, ((const double *)values->data)[i]);
    } else {
        refuse(call, dtype == BOOL ? "booleans" : "numbers",
               type == LUA_TNIL ? "nil" : lua_pushfstring(L, "a %s", luaL_typename(L, index)));
    }
}

static _Noreturn void refuse_count(const Call *call, DType dtype, int64_t expected, int64_t count) {
    const char *wanted = lua_pushfstring(call->L, "%I %s%s, as spaces() declares", (lua_Integer)expected,
                                         dtype == BOOL ? "boolean" : "number", expected == 1 ? "" : "s");
    refuse(call, wanted, lua_pushfstring(call->L, "%I", (lua_Integer)count));
}

static void read_answer(const Call *call, DType dtype, void *out, int64_t expected) {
    int64_t count = 0;
    read_values(call, lua_gettop(call->L), dtype, out, expected, &count, 0);
    if (count != expected)
        refuse_count(call, dtype, expected, count);
}

static void ask(Call *call, const char *method, DType dtype, void *out, int64_t expected) {
    push_method(call, call->instance, method);
    invoke(call, 0, 1);
    read_answer(call, dtype, out, expected);
}

/* With one choice to make, a whole number says how many of the first are legal. */
static void ask_mask(Call *call, const SojournSetup *spaces, bool *mask, int64_t actions) {
    push_method(call, call->instance, "mask");
    invoke(call, 0, 1);
    if (lua_type(call->L, -1) != LUA_TNUMBER || !spaces->actions || spaces->agents > 1) {
        read_answer(call, BOOL, mask, spaces->agents * actions);
        return;
    }
    const lua_Integer legal = lua_tointeger(call->L, -1);
    if (legal < 0 || legal > actions || (lua_Number)legal != lua_tonumber(call->L, -1)) {
        const char *got = luaL_tolstring(call->L, -1, NULL);
        refuse(call, lua_pushfstring(call->L, "booleans, or a whole number up to %I", (lua_Integer)actions), got);
    }
    memset(mask + legal, false, (size_t)(actions - legal));
}

static void reset(const SojournCopy *copy) {
    Call call = begin(copy);
    push_method(&call, call.script, "start");
    push_stream(call.L, stream_from_key(copy->key));
    lua_pushinteger(call.L, copy->input);
    invoke(&call, 2, 0);
    finish(&call);
}

static void push_action(lua_State *L, const SojournSetup *spaces, const SojournAction *action, int agent) {
    const void *actions = action->reals ? (void *)action->reals : action->choices;
    int width = action_width(spaces);
    DType dtype = spaces->reals ? FLOAT64 : INT64;
    bool listed = !spaces->actions;
    if (listed)
        lua_createtable(L, width, 0);
    for (int i = 0; i < width; i++) {
        push_element(L, offset_by(actions, dtype, (int64_t)agent * width + i), dtype);
        if (listed)
            lua_rawseti(L, -2, i + 1);
    }
}

static void step(const SojournCopy *copy, const SojournAction *action, SojournOutcome *outcome) {
    const SojournSetup *spaces = copy->model;
    const int agents = spaces->agents;
    Call call = begin(copy);
    lua_State *L = call.L;
    push_method(&call, call.instance, "step");
    if (agents > 1)
        lua_createtable(L, agents, 0);
    for (int agent = 0; agent < agents; agent++) {
        push_action(L, spaces, action, agent);
        if (agents > 1)
            lua_rawseti(L, -2, agent + 1);
    }
    invoke(&call, 1, 3);

    const int reward = call.instance + 1, terminated = reward + 1, duration = reward + 2;
    const int ending = lua_type(L, terminated);
    if (agents == 1 && lua_type(L, reward) == LUA_TNUMBER && (ending == LUA_TBOOLEAN || ending == LUA_TNIL) &&
        lua_isnil(L, duration)) { /* the usual results, which need no more checks */
        outcome->rewards[0] = lua_tonumber(L, reward);
        outcome->terminated = lua_toboolean(L, terminated);
        finish(&call);
        return;
    }
    if (lua_isnil(L, reward) || lua_isboolean(L, reward))
        refuse(&call, "the reward first", lua_isnil(L, reward) ? "nil" : "a boolean");
    outcome->truncated = ending == LUA_TSTRING && strcmp(lua_tostring(L, terminated), "truncated") == 0;
    if (ending != LUA_TNIL && ending != LUA_TBOOLEAN && !outcome->truncated)
        refuse(&call, "the reward and then true or false", lua_pushfstring(L, "a %s", luaL_typename(L, terminated)));
    if (!lua_isnil(L, duration) && lua_type(L, duration) != LUA_TNUMBER)
        refuse(&call, "a number as the duration, its third result",
               lua_pushfstring(L, "a %s", luaL_typename(L, duration)));
    int64_t count = 0;
    read_values(&call, reward, FLOAT64, outcome->rewards, agents, &count, 0);
    if (count != agents && !lua_isnumber(L, reward))
        refuse_count(&call, FLOAT64, agents, count);
    for (int64_t agent = count; agent < agents; agent++)
        outcome->rewards[agent] = outcome->rewards[0]; /* one number is everyone's reward */
    outcome->terminated = lua_toboolean(L, terminated) && !outcome->truncated;
    outcome->duration = lua_isnil(L, duration) ? 1 : lua_tonumber(L, duration);
    finish(&call);
}

static void observe(const SojournCopy *copy, const SojournView *view) {
    const SojournSetup *spaces = copy->model;
    int64_t actions = 0, width = spaces->observation[0] * (spaces->observation[1] ? spaces->observation[1] : 1);
    for (int group = 0; group < spaces->groups; group++)
        actions += spaces->group_sizes[group];
    Call call = begin(copy);
    ask(&call, "observe", FLOAT32, view->observation, spaces->agents * width);
    if (spaces->masked)
        ask_mask(&call, spaces, view->mask, actions);
    if (spaces->partial)
        ask(&call, "active", BOOL, view->active, spaces->agents);
    finish(&call);
}

/* The names of a script's metrics are not known beforehand, so the script keeps the figures itself. */
static void measure(const SojournCopy *copy, double *metrics) {
    (void)metrics;
    Call call = begin(copy);
    push_method(&call, call.script, "measure");
    lua_pushinteger(call.L, copy->index + 1);
    invoke(&call, 1, 0);
    finish(&call);
}

/* Reads the list `spaces[key]`, which may be absent, and returns its length. */
static int read_list(lua_State *L, const char *key, int most, int64_t *integers, double *reals) {
    int list = push_field(L, 2, key);
    int64_t length = lua_isnil(L, list) ? 0 : check_list(L, list, key);
    if (length > most)
        raise_error(L, "%s may have at most %d entries, got %" PRId64, key, most, length);
    for (int i = 0; i < length; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, list, i + 1);
        if (integers)
            integers[i] = check_integer(L, -1, key, 1, MAX_SIZE);
        else
            reals[i] = check_number(L, -1, key);
    }
    return (int)length;
}

/* The spaces come as the data, and stay as the model. */
static const char *setup(SojournSetup *setup) {
    *setup = *(const SojournSetup *)setup->data;
    setup->model = setup;
    return NULL;
}

static const SojournEnv scripted = {
    .name = "an env in Lua", .setup = setup, .reset = reset, .step = step, .observe = observe, .measure = measure};

/* Makes the first argument the script of a simulator, for as long as the caller keeps it alive. */
static void enlist(lua_State *L, const void *address) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &scripts);
    lua_pushvalue(L, 1);
    lua_rawsetp(L, -2, address);
    lua_pop(L, 1);
}

/* (script, {agents, observation, sizes or low and high, grouped, masked, partial}) to a simulator and its address. */
static int new_simulator(lua_State *L) {
    check_list(L, 1, "the script");
    SojournSetup spaces = {.agents = (int)check_integer_field(L, 2, "agents", 1, MAX_AGENTS),
                           .masked = lua_toboolean(L, push_field(L, 2, "masked")),
                           .partial = lua_toboolean(L, push_field(L, 2, "partial")),
                           .timed = true};
    if (lua_toboolean(L, push_field(L, 2, "grouped")))
        spaces.groups = read_list(L, "sizes", SOJOURN_MAX_GROUPS, spaces.group_sizes, NULL);
    else
        read_list(L, "sizes", 1, &spaces.actions, NULL);
    read_list(L, "observation", 2, spaces.observation, NULL);
    read_list(L, "high", SOJOURN_MAX_GROUPS, NULL, spaces.high);
    spaces.reals = read_list(L, "low", SOJOURN_MAX_GROUPS, NULL, spaces.low);

    push_simulator(L, &scripted, 0, &spaces);
    const Simulator *simulator = check_simulator(L, -2);
    lua_pop(L, 1);
    enlist(L, &simulator->setup);
    lua_pushlightuserdata(L, (void *)&simulator->setup);
    return 2;
}

/* (script, the address that came with a simulator), in another state than that simulator's. */
static int stand_in(lua_State *L) {
    check_list(L, 1, "the script");
    enlist(L, lua_touserdata(L, 2));
    return 0;
}

static int open_scripted(lua_State *L) {
    static const luaL_Reg functions[] = {{"simulator", new_simulator}, BIND(stand_in), {NULL, NULL}};
    require_module(L, "sojourn.envs.native");
    require_module(L, "sojourn.random");
    lua_newtable(L);
    lua_newtable(L);
    lua_pushliteral(L, "v");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &scripts);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.envs.scripted.native", open_scripted)
