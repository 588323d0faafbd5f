/* sojourn.core.position: a function that gives "file:line: " of the innermost code that is not Sojourn's own, or "". */
#include "core/modules_lua.h"

static int user_position(lua_State *L) {
    push_user_position(L);
    return 1;
}

static int open_position(lua_State *L) {
    lua_pushcfunction(L, user_position);
    return 1;
}

NATIVE_MODULE("sojourn.core.position", open_position)
