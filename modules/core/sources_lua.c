/* sojourn.core.sources: the text of each module, from which declarations are read. Together they are some megabytes,
 * so each is copied into Lua only when it is asked for. */
#include <string.h>

#include "core/modules_lua.h"
#include "core/sources.h"

/* (a module's name, or anything else) to its text, or nothing. */
static int text(lua_State *L) {
    for (const Source *source = embedded_sources; source->module && lua_type(L, 1) == LUA_TSTRING; source++) {
        if (strcmp(source->module, lua_tostring(L, 1)) == 0) {
            lua_pushlstring(L, (const char *)source->text, source->length);
            return 1;
        }
    }
    return push_string(L, NULL);
}

/* The names of all the modules, in the order of their files' paths. */
static int names(lua_State *L) {
    lua_newtable(L);
    for (const Source *source = embedded_sources; source->module; source++) {
        lua_pushstring(L, source->module);
        lua_rawseti(L, -2, source - embedded_sources + 1);
    }
    return 1;
}

NATIVE_MODULE("sojourn.core.sources", .functions = BINDINGS(BIND(text), BIND(names)))
