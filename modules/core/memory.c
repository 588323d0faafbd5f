#include "core/memory.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/cgroup.h"
#include "core/failure.h"
#include "core/spares.h"

enum { ALIGNMENT = 64, ALWAYS_TRIED_BYTES = 256 << 20 };
#define MAX_BYTES ((int64_t)1 << 35)

/* Sits just before each block. Aligning by hand avoids aligned_alloc, which fragments glibc's heap. */
typedef struct {
    void *start;
    int64_t bytes;
} Header;

enum { PADDING = sizeof(Header) + ALIGNMENT };

static _Thread_local int64_t balance;

bool memory_check_room(double bytes, const char *what) {
    struct rlimit addresses = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &addresses);
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double room = fmin(fmin(machine, cgroup_limits("").bytes), (double)addresses.rlim_cur);
    return bytes <= room || fail("out of memory: %s needs %.3g GiB, and this process may use %.3g GiB", what,
                                 bytes / 0x1p30, room / 0x1p30);
}

/* malloc maps a block this large anew each time, and filling it would take a page fault for every 4 KiB. */
static void prefer_huge_pages(char *block, int64_t bytes) {
    enum { HUGE_PAGE = 2 << 20, LEAST_BYTES = 16 << 20 };
    if (bytes < LEAST_BYTES)
        return;
    size_t before = -(uintptr_t)block % HUGE_PAGE;
    madvise(block + before, ((size_t)bytes - before) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE); /* only a hint */
}

void *memory_allocate(int64_t count, size_t size) {
    int64_t bytes = 0;
    if (count < 0 || __builtin_mul_overflow(count, size, &bytes) || bytes > MAX_BYTES)
        return fail_null("cannot allocate %.4g GiB: the limit is 32 GiB", (double)count * (double)size / 0x1p30);
    if (bytes > ALWAYS_TRIED_BYTES && !memory_check_room((double)bytes, "one array"))
        return NULL;
    bytes = (int64_t)spares_round_up((size_t)bytes + PADDING) - PADDING;
    char *start = spares_reallocate(NULL, 0, (size_t)bytes + PADDING);
    if (!start)
        return fail_null("out of memory: cannot allocate %.3g MiB", (double)bytes / 0x1p20);
    char *block = start + sizeof(Header);
    block += -(uintptr_t)block % ALIGNMENT;
    ((Header *)block)[-1] = (Header){start, bytes};
    prefer_huge_pages(block, bytes);
    balance += bytes;
    return block;
}

void *memory_allocate_zeros(int64_t count, size_t size) {
    void *block = memory_allocate(count, size);
    return block ? memset(block, 0, (size_t)count * size) : NULL;
}

void *memory_copy(const void *items, int64_t count, size_t size) {
    void *block = memory_allocate(count, size);
    return block ? memcpy(block, items, (size_t)count * size) : NULL;
}

void *memory_grow(void *block, int64_t count, size_t size) {
    void *grown = memory_allocate(count, size);
    if (grown && block) {
        int64_t before = ((Header *)block)[-1].bytes, after = count * (int64_t)size;
        memcpy(grown, block, (size_t)(before < after ? before : after));
        memory_free(block);
    }
    return grown;
}

void memory_free(void *block) {
    if (!block)
        return;
    Header header = ((Header *)block)[-1];
    balance -= header.bytes;
    spares_reallocate(header.start, (size_t)header.bytes + PADDING, 0);
}

int64_t memory_balance(void) { return balance; }
