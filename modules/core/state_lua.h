/* Lua states whose small objects come from core/spares.h. */
#pragma once

#include <lua.h>

/* As luaL_newstate. */
lua_State *state_open(void);
