#pragma once

#include <lua.h>

/* Turns Ctrl-C and SIGTERM into the error "interrupted" in `L`, its coroutines and the C loops that they call. */
void signals_install(lua_State *L);
