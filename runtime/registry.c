#include "registry.h"

#include <lauxlib.h>

#include "core/modules_lua.h"
#include "core/sources.h"
#include "core/standard_lua.h"

/* Compiling waits for the first `require`, which keeps start-up short. */
static int load_source(lua_State *L) {
    const Source *source = lua_touserdata(L, lua_upvalueindex(1));
    if (luaL_loadbufferx(L, (const char *)source->text, source->length, source->chunk, "t") != LUA_OK)
        return lua_error(L);
    lua_pushstring(L, source->module);
    lua_call(L, 1, 1);
    return 1;
}

int luaopen_sojourn(lua_State *L) {
    standard_adapt(L);
    lua_pushcfunction(L, luaopen_sojourn); /* sojourn.parallel opens its workers' states with it */
    lua_setfield(L, LUA_REGISTRYINDEX, "sojourn.open");
    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    for (const Source *source = embedded_sources; source->module; source++) {
        lua_pushlightuserdata(L, (void *)source);
        lua_pushcclosure(L, load_source, 1);
        lua_setfield(L, -2, source->module);
    }
    /* These come last, over the files that only declare a native module's types. */
    for (const NativeModule *module = native_modules; module; module = module->next) {
        lua_pushcfunction(L, module->open);
        lua_setfield(L, -2, module->name);
    }
    lua_getfield(L, -1, "sojourn");
    lua_call(L, 0, 1);
    return 1;
}
