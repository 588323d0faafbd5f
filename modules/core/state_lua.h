/* Lua states whose small objects come from free lists. */
#pragma once

#include <lua.h>

/* As luaL_newstate. */
lua_State *state_open(void);

/* As lua_close, for a state from `state_open`. */
void state_close(lua_State *L);
