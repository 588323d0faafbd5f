/* Memory for one Lua state alone. Its small objects lie together, whichever thread makes them, so no two cores write to
 * one line of the cache. */
#pragma once

#include <stddef.h>

enum { HEAP_GRAIN = 16, HEAP_SIZES = 32 };

/* Starts as zeros. */
typedef struct {
    void *freed[HEAP_SIZES + 1]; /* by size in grains; linked through each block's first bytes, as the chunks are */
    void *chunks;
    char *next, *end;
    char apart[64]; /* from the next heap */
} Heap;

/* As Lua calls it. */
void *heap_reallocate(void *heap, void *block, size_t old_size, size_t size);

/* Frees the small blocks all at once. */
void heap_clear(Heap *heap);
