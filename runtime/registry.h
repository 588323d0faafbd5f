#pragma once

#include <lua.h>

/* Makes every module of Sojourn known to `require`, and returns the `sojourn` table. Needs no host. */
__attribute__((visibility("default"))) int luaopen_sojourn(lua_State *L);
