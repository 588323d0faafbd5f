/* sojourn.envs.compiled.native */
#include "core/memory.h"
#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "envs/library.h"
#include "random/random_lua.h"
#include "tensor/tensor_lua.h"

static const ObjectType env_type = {"sojourn.CompiledEnv", "an env in C", memory_free};

static const SojournEnv *check_env(lua_State *L) { return check_object(L, 1, "the env", &env_type); }

/* Sets nothing if `text` is NULL. */
static void set_text(lua_State *L, const char *key, const char *text) {
    lua_pushstring(L, text);
    lua_setfield(L, -2, key);
}

static void set_flag(lua_State *L, const char *key, bool flag) {
    lua_pushboolean(L, flag);
    lua_setfield(L, -2, key);
}

static void push_declaration(lua_State *L, const SojournEnv *env) {
    lua_newtable(L);
    set_text(L, "name", env->name);
    set_text(L, "description", env->description);
    set_flag(L, "average", env->average);
    set_flag(L, "needs_memory", env->needs_memory);
    set_flag(L, "running_metrics", env->running_metrics);
    set_flag(L, "has_transition", env->transition != NULL);

    lua_newtable(L);
    for (int i = 0; i < COUNT_NAMED(env->fields); i++) {
        if (env->fields[i].kind == SOJOURN_STREAM) {
            lua_pushstring(L, env->fields[i].name);
            lua_rawseti(L, -2, (lua_Integer)lua_rawlen(L, -2) + 1);
        }
    }
    lua_setfield(L, -2, "streams");

    lua_newtable(L);
    for (int i = 0; i < COUNT_NAMED(env->options); i++) {
        lua_newtable(L);
        set_text(L, "name", env->options[i].name);
        set_text(L, "fallback", env->options[i].fallback);
        set_text(L, "type", env->options[i].type);
        set_text(L, "help", env->options[i].help);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "options");

    lua_newtable(L);
    for (int i = 0; i < COUNT_NAMED(env->baselines); i++) {
        lua_newtable(L);
        set_text(L, "name", env->baselines[i].name);
        set_text(L, "parameter", env->baselines[i].parameter);
        set_text(L, "grid", env->baselines[i].grid);
        lua_rawseti(L, -2, i + 1);
    }
    lua_setfield(L, -2, "baselines");
}

/* (path or name) -> env, declaration */
static int push_env(lua_State *L, bool (*read)(const char *source, SojournEnv *env)) {
    const char *source = check_string(L, 1, "the env");
    void **slot = push_owner(L, &env_type);
    *slot = memory_allocate(1, sizeof(SojournEnv));
    check_status(L, *slot && read(source, *slot));
    push_declaration(L, *slot);
    return 2;
}

static int open_library(lua_State *L) { return push_env(L, library_open); }
static int find_built_in(lua_State *L) { return push_env(L, library_find); }

/* (env, options) -> simulator, limits */
static int simulator(lua_State *L) { return push_simulator(L, check_env(L), 2, NULL); }

/* (env, batch, rule, stream, parameter?) -> actions */
static int act(lua_State *L) {
    const SojournEnv *env = check_env(L);
    const Batch *batch = check_batch(L, 2);
    int rule = (int)check_integer(L, 3, "the baseline", 1, COUNT_NAMED(env->baselines)) - 1;
    if (batch->simulator->env.step != env->step)
        raise_error(L, "a baseline of %s cannot play %s", env->name, batch->name);
    Stream *stream = check_stream(L, 4, "the stream");
    return push_tensor(L, batch_act(batch, rule, optional_number(L, 5, "the parameter", 0), stream));
}

/* (batch, action?, number) -> chance, reward, terminated, duration; or nothing after the last outcome */
static int transition(lua_State *L) {
    Batch *batch = check_batch(L, 1);
    double chance = 0, reward = 0;
    SojournOutcome outcome = {&reward, .duration = 1};
    check_status(L, batch_transition(batch, optional_tensor(L, 2, "the action", FLOAT64),
                                     check_integer(L, 3, "the outcome", 1, INT64_MAX), &outcome, &chance));
    if (chance < 0)
        return 0;
    return push_number(L, chance) + push_number(L, reward) + push_boolean(L, outcome.terminated) +
           push_number(L, outcome.duration);
}

NATIVE_MODULE("sojourn.envs.compiled.native", .needs = "sojourn.envs.native",
              .functions = BINDINGS({"open", open_library}, {"find", find_built_in}, BIND(simulator), BIND(act),
                                    BIND(transition)),
              .types = {{&env_type}})
