/* Lua's standard library, made safe for runs that must repeat. */
#pragma once

#include "core/binding_lua.h"

/* Opens the library in a new state, and gives the state core/spares.h. */
void standard_open(lua_State *L);

/* Changes the library of a state, on the thread that runs it. */
void standard_adapt(lua_State *L);

/* Whether the running C function was called from one of Sojourn's files. */
bool standard_caller_is_own(lua_State *L);

/* Records where the user's code first did something that no seed or checkpoint governs. */
void standard_note_hazard(lua_State *L, const char *name);
