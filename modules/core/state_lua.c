#include "core/state_lua.h"

#include <lauxlib.h>

#include "core/spares.h"

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused;
    return spares_reallocate(block, old_size, size);
}

lua_State *state_open(void) {
    lua_State *L = luaL_newstate();
    if (L)
        lua_setallocf(L, allocate, NULL);
    return L;
}
