/* Memory outside Lua's heap: aligned for vectors, checked for overflow, and counted so that the collector sees it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for `count` items, aligned to a cache line. NULL, with the reason recorded, on failure. */
void *memory_allocate(int64_t count, size_t size);
void *memory_allocate_zeros(int64_t count, size_t size);
void *memory_copy(const void *items, int64_t count, size_t size);

/* A larger block with the same start. On failure returns NULL and leaves `block` as it was. */
void *memory_grow(void *block, int64_t count, size_t size);
void memory_free(void *block);

/* Fails if the machine, a cgroup or `ulimit -v` could never hold so much. malloc may promise it all the same, and
 * the kernel then kills the process as it fills the pages. */
bool memory_check_room(double bytes, const char *what);

/* Bytes that this thread has allocated, less those that it has freed. */
int64_t memory_balance(void);
