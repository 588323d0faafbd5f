/* Temporaries that are released together.
 *
 * Every call from Lua opens a scope. What a core makes meanwhile belongs to that scope, so the core can return
 * early, and the binding can raise, with nothing to clean up. Scopes belong to one thread; pool tasks have none. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void Release(void *object);

/* Opens a scope for the C frame at `frame`, first closing those whose frames an error has jumped over. */
size_t scope_open(const void *frame);

/* The present end of the scope; `scope_release(mark)` releases all that came after it. */
size_t scope_mark(void);
void scope_release(size_t mark);

/* Hands `object` to the scope and returns it. Without memory for that, releases it and returns NULL. */
void *scope_adopt(void *object, Release *release);

/* Uninitialised, or zeroed, memory for `count` items that lasts as long as the scope. NULL on failure. */
void *scope_allocate(int64_t count, size_t size);
void *scope_allocate_zeros(int64_t count, size_t size);

/* Closes every scope of a thread that is about to end. */
void scope_finish(void);
