/* sojourn.core.hazards.native, and the changes to the standard library that it reports on. */
#include "core/standard_lua.h"

#include <locale.h>

#include <lualib.h>

#include "core/modules_lua.h"
#include "core/ordered_lua.h"
#include "core/spares.h"

static const char *const HAZARDS = "sojourn.hazards";

bool standard_caller_is_own(lua_State *L) {
    lua_Debug frame;
    for (int level = 1; lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "S", &frame);
        if (frame.what[0] != 'C')
            return is_own_source(frame.source);
    }
    return false;
}

void standard_note_hazard(lua_State *L, const char *name) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, HAZARDS);
    if (lua_getfield(L, -1, name) == LUA_TNIL) {
        push_user_position(L);
        lua_setfield(L, -3, name);
    }
    lua_pop(L, 2);
}

/* The original is the last upvalue, and finds its generator in the first. */
static int noted_random(lua_State *L) {
    standard_note_hazard(L, "random");
    return lua_tocfunction(L, lua_upvalueindex(2))(L);
}

/* Calls the upvalue under the locale that the script has set, unless Sojourn is the caller. */
static int call_localized(lua_State *L) {
    locale_t plain = uselocale(standard_caller_is_own(L) ? (locale_t)0 : LC_GLOBAL_LOCALE);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_insert(L, 1);
    int status = lua_pcall(L, lua_gettop(L) - 1, LUA_MULTRET, 0);
    uselocale(plain);
    return status == LUA_OK ? lua_gettop(L) : lua_error(L);
}

static void localize(lua_State *L, const char *library, const char *name) {
    int top = lua_gettop(L);
    lua_getglobal(L, library);
    lua_getfield(L, -1, name);
    if (lua_tocfunction(L, -1) != call_localized) {
        lua_pushcclosure(L, call_localized, 1);
        lua_setfield(L, -2, name);
    }
    lua_settop(L, top);
}

/* Only a script that sets a locale pays for switching to it. */
static int set_locale(lua_State *L) {
    localize(L, "string", "format");
    localize(L, "os", "date");
    return lua_tocfunction(L, lua_upvalueindex(1))(L);
}

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused;
    return spares_reallocate(block, old_size, size);
}

void standard_open(lua_State *L) {
    lua_setallocf(L, allocate, NULL);
    luaL_openlibs(L);
}

/* Pushes a library and its function, and tells whether that is still Lua's own: one in C, with so many upvalues. */
static bool push_original(lua_State *L, const char *library, const char *name, int upvalues) {
    lua_Debug function;
    if (lua_getglobal(L, library) != LUA_TTABLE || lua_getfield(L, -1, name) != LUA_TFUNCTION)
        return false;
    lua_pushvalue(L, -1);
    lua_getinfo(L, ">u", &function);
    return lua_iscfunction(L, -1) && function.nups == upvalues;
}

void standard_adapt(lua_State *L) {
    /* Lua writes and reads numbers, sorts text and matches letters by the thread's locale, and our files must not. */
    static _Atomic(locale_t) plain;
    if (!plain)
        plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    uselocale(plain);

    const int top = lua_gettop(L);
    if (push_original(L, LUA_GNAME, "pairs", 0))
        ordered_replace_pairs(L);
    if (push_original(L, LUA_GNAME, "next", 0))
        ordered_replace_next(L);
    if (push_original(L, "os", "setlocale", 0)) {
        lua_pushcclosure(L, set_locale, 1);
        lua_setfield(L, -2, "setlocale");
    }
    if (push_original(L, "math", "random", 1)) {
        lua_getupvalue(L, -1, 1);
        lua_insert(L, -2);
        lua_pushcclosure(L, noted_random, 2);
        lua_setfield(L, -2, "random");
    }
    lua_settop(L, top);
}

/* The position of each hazard since the last call, by name. */
static int take(lua_State *L) {
    luaL_getsubtable(L, LUA_REGISTRYINDEX, HAZARDS);
    lua_pushnil(L);
    lua_setfield(L, LUA_REGISTRYINDEX, HAZARDS);
    return 1;
}

NATIVE_MODULE("sojourn.core.hazards.native", .functions = BINDINGS(BIND(take)))
