/* Turns a request to stop (core/interrupt.h) into the error "interrupted" in running Lua code. */
#pragma once

#include <lua.h>

/* Makes `L`, with its coroutines, the state that `interrupt_hook` stops in the calling thread. */
void interrupt_watch(lua_State *L);
void interrupt_unwatch(void);

/* Adds states that are working for the calling thread. They stop too, and leave the request for its own state. */
void interrupt_watch_others(lua_State *const *states, int count);

/* Has this thread's state look for the request at its next instruction. Safe inside a handler. */
void interrupt_hook(void);
