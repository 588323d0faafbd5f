/* Freed blocks of malloc's, which each thread keeps by size for reuse.
 *
 * Lua's collector frees thousands of small objects and tensors at a time. That overflows malloc's own quick lists, so
 * it would merge the blocks and split them again. SOJOURN_NO_SPARES in the environment leaves everything to malloc. */
#pragma once

#include <stddef.h>

/* The least size from `bytes` up that is kept, or `bytes` if there is none. */
size_t spares_round_up(size_t bytes);

/* As realloc, with the block's present size. `block` may be NULL, and a `size` of 0 frees it. */
void *spares_reallocate(void *block, size_t old_size, size_t size);
