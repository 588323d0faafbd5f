#include "registry.h"

#include "core/arithmetic.h"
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

static int load_native(lua_State *L) {
    const NativeModule *module = lua_touserdata(L, lua_upvalueindex(1));
    if (module->open)
        return module->open(L);
    if (module->needs)
        require_module(L, module->needs);
    for (int i = 0; i < COUNT_OF(module->types) && module->types[i].type; i++)
        define_type(L, module->types[i].type, module->types[i].prefix, module->types[i].methods,
                    module->types[i].metamethods);
    return bind_module(L, module->prefix, module->functions);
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
        lua_pushlightuserdata(L, (void *)module);
        lua_pushcclosure(L, load_native, 1);
        lua_setfield(L, -2, module->name);
    }
    lua_getfield(L, -1, "sojourn");
    lua_call(L, 0, 1);
    return 1;
}
