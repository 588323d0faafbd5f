#include "core/interrupt_lua.h"

#include <lauxlib.h>

#include "core/interrupt.h"

/* This thread's state, or the coroutine that is running in it: a hook belongs to one of them. */
static _Thread_local lua_State *volatile running;

static void raise_interrupt(lua_State *L, lua_Debug *frame) {
    (void)frame;
    lua_sethook(L, NULL, 0, 0);
    if (!interrupt_pending())
        return; /* a C loop has raised it already */
    interrupt_delivered();
    lua_pushliteral(L, "interrupted");
    lua_error(L);
}

static void set_hook(lua_State *L) { lua_sethook(L, raise_interrupt, LUA_MASKCOUNT, 1); }

/* Calls upvalue 1 while the coroutine, upvalue 2 or else the first argument, counts as the one running. */
static int call_tracked(lua_State *L) {
    lua_State *coroutine = lua_tothread(L, lua_isthread(L, lua_upvalueindex(2)) ? lua_upvalueindex(2) : 1);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    lua_State *outer = running; /* not always L, which C code or a finalizer may be running untracked */
    running = coroutine ? coroutine : L;
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    running = outer;
    if (interrupt_pending())
        set_hook(L);
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static int wrap_tracked(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_pushvalue(L, 1);
    lua_call(L, 1, 1);
    lua_getupvalue(L, -1, 1); /* the standard wrapper's coroutine */
    lua_pushcclosure(L, call_tracked, 2);
    return 1;
}

static void track_coroutines(lua_State *L) {
    lua_getglobal(L, "coroutine");
    lua_getfield(L, -1, "resume");
    lua_pushcclosure(L, call_tracked, 1);
    lua_setfield(L, -2, "resume");
    lua_getfield(L, -1, "close"); /* which runs the coroutine's __close methods */
    lua_pushcclosure(L, call_tracked, 1);
    lua_setfield(L, -2, "close");
    lua_getfield(L, -1, "wrap");
    lua_pushcclosure(L, wrap_tracked, 1);
    lua_setfield(L, -2, "wrap");
    lua_pop(L, 1);
}

void interrupt_watch(lua_State *L) {
    track_coroutines(L);
    running = L;
}

void interrupt_unwatch(void) { running = NULL; }

static _Thread_local lua_State *const *volatile others;
static _Thread_local volatile int other_count;

void interrupt_watch_others(lua_State *const *states, int count) {
    other_count = 0;
    others = states;
    other_count = count;
}

static void stop_other(lua_State *L, lua_Debug *frame) {
    (void)frame;
    if (interrupt_pending())
        luaL_error(L, "interrupted");
    lua_sethook(L, NULL, 0, 0);
}

void interrupt_hook(void) {
    for (int i = 0; i < other_count; i++)
        lua_sethook(others[i], stop_other, LUA_MASKCOUNT, 1);
    if (running)
        set_hook(running);
}
