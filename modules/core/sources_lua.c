/* sojourn.core.sources: the text of each module by name, from which declarations are read. */
#include "core/modules_lua.h"
#include "core/sources.h"

static int open_sources(lua_State *L) {
    lua_newtable(L);
    for (const Source *source = embedded_sources; source->module; source++) {
        lua_pushlstring(L, (const char *)source->text, source->length);
        lua_setfield(L, -2, source->module);
    }
    return 1;
}

NATIVE_MODULE("sojourn.core.sources", open_sources)
