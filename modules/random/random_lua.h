/* Streams across the boundary with Lua. */
#pragma once

#include "core/binding_lua.h"
#include "random/stream.h"

Stream *test_stream(lua_State *L, int index); /* NULL for anything else */
Stream *check_stream(lua_State *L, int index, const char *name);
/* Copies of a list of exactly `count` streams, in the scope's memory. */
Stream *copy_streams(lua_State *L, int list, int64_t count);

/* Needs sojourn.random to have been loaded. */
Stream *push_stream(lua_State *L, Stream stream);
