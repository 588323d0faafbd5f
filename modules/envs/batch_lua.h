/* For the binding of an environment written in C. */
#pragma once

#include "core/binding_lua.h"
#include "envs/batch.h"

/* Pushes a new simulator, which Lua then hands to a batch, or raises the core's reason if it is NULL. Returns 1. */
int push_simulator(lua_State *L, Simulator *simulator);

/* The batch of an env, for a rule that reads the copies' states in place. */
Batch *check_batch(lua_State *L, int index);

/* The state that has called into a batch, for a simulator that calls back. */
extern _Thread_local lua_State *batch_caller;

/* Loads what `push_simulator` needs. */
void require_envs(lua_State *L);
