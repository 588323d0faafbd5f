/* For the binding of an environment written in C. */
#pragma once

#include "core/binding_lua.h"
#include "envs/batch.h"

/* Sets an env up with `data` and the table of options at `options`, which it needs only if it declares some. Pushes
 * the simulator, which Lua hands to a batch, and a table of the limits that it asks for. Returns 2.
 * Needs sojourn.envs.native to have been loaded. */
int push_simulator(lua_State *L, const SojournEnv *env, int options, const void *data);

Simulator *check_simulator(lua_State *L, int index);

/* The batch of an env, for a rule that reads the copies' states in place. */
Batch *check_batch(lua_State *L, int index);

/* The state that has called into a batch, for a simulator that calls back. */
extern _Thread_local lua_State *batch_caller;
