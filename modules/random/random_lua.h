/* Streams across the boundary with Lua. */
#pragma once

#include "core/binding_lua.h"
#include "random/stream.h"

Stream *check_stream(lua_State *L, int index, const char *name);

/* Needs sojourn.random to have been loaded. */
Stream *push_stream(lua_State *L, Stream stream);
