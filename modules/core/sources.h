/* The Lua sources inside the executable. tools/embed.sh writes the table. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *module; /* "sojourn.nn.linear" */
    const char *chunk;  /* "=sojourn/nn/linear.lua": the prefix tells our frames from the user's */
    const unsigned char *text;
    size_t length;
} Source;

/* Ends with an entry whose `module` is NULL. */
extern const Source embedded_sources[];
