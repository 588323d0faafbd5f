#include "core/memory.h"

#include <stdlib.h>
#include <string.h>

#include "core/failure.h"

enum { ALIGNMENT = 64 };
#define MAX_BYTES ((int64_t)1 << 35)

/* Sits just before each block. Aligning by hand avoids aligned_alloc, which fragments glibc's heap. */
typedef struct {
    void *start;
    int64_t bytes;
} Header;

static _Thread_local int64_t balance;

void *memory_allocate(int64_t count, size_t size) {
    int64_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow(count, size, &bytes) || bytes > MAX_BYTES)
        return fail_null("cannot allocate %.4g GiB: the limit is 32 GiB", (double)count * (double)size / 0x1p30);
    char *start = malloc((size_t)bytes + sizeof(Header) + ALIGNMENT);
    if (!start)
        return fail_null("out of memory: cannot allocate %.1f MiB", (double)bytes / 0x1p20);
    char *block = start + sizeof(Header);
    block += -(uintptr_t)block % ALIGNMENT;
    ((Header *)block)[-1] = (Header){start, bytes};
    balance += bytes;
    return block;
}

void *memory_allocate_zeros(int64_t count, size_t size) {
    void *block = memory_allocate(count, size);
    return block ? memset(block, 0, (size_t)count * size) : NULL;
}

void *memory_grow(void *block, int64_t count, size_t size) {
    void *grown = memory_allocate(count, size);
    if (grown && block) {
        memcpy(grown, block, (size_t)((Header *)block)[-1].bytes);
        memory_free(block);
    }
    return grown;
}

void memory_free(void *block) {
    if (!block)
        return;
    Header header = ((Header *)block)[-1];
    balance -= header.bytes;
    free(header.start);
}

int64_t memory_balance(void) { return balance; }
