#pragma once

#include "core/binding_lua.h"

/* Replaces the globals `pairs` and `next`, which must be Lua's own. */
void ordered_install(lua_State *L);
