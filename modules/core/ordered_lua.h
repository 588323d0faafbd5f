#pragma once

#include "core/binding_lua.h"

/* Each pops Lua's own function, and sets the global of that name. */
void ordered_replace_pairs(lua_State *L);
void ordered_replace_next(lua_State *L);
