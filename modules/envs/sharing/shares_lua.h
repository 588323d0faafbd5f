/* Lua states that each hold a share of an env's copies, and run on the pool's threads. */
#pragma once

#include "core/binding_lua.h"
#include "envs/batch.h"

/* Has the shares at `index` do a batch's work. If one fails, the reason is its error. */
Division check_shares(lua_State *L, int index);
