/* What the two bindings of libcsv's parser share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "core/binding_lua.h"

enum { MOST_CELL_BYTES = 1 << 20 };

/* Where the line that begins at `start` ends, after its line feed, its carriage return or both. */
size_t csv_end_of_line(const char *text, size_t start, size_t length);

bool csv_is_blank(const char *text, size_t length);

/* See bulk_lua.c. */
int csv_split(lua_State *L);
int csv_rows(lua_State *L);
