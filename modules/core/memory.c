#include "core/memory.h"

#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/cgroup.h"
#include "core/failure.h"

enum { ALIGNMENT = 64, ALWAYS_TRIED_BYTES = 256 << 20 };
#define MAX_BYTES ((int64_t)1 << 35)

/* Sits just before each block. Aligning by hand avoids aligned_alloc, which fragments glibc's heap. */
typedef struct {
    void *start;
    int64_t bytes;
} Header;

/* The collector frees thousands of small blocks at a time, which overflows malloc's own quick lists. So each thread
 * keeps some for reuse, by size. The sanitizers must see every free. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MAX_SPARE_BYTES = 0 };
#else
enum { MAX_SPARE_BYTES = 6 << 20 };
#endif
enum { LARGEST_SPARE = 1 << 17, SIZE_CLASSES = 44 };

static _Thread_local struct {
    int64_t balance, spare_bytes;
    void *spares[SIZE_CLASSES]; /* lists, linked through each block's first bytes */
    bool will_be_emptied;
    void (*free_other_spares)(void *);
    void *other_spares;
} heap;

/* Rounds up to whole cache lines, and to four sizes between powers of two. Returns the size's class. */
static int round_size(int64_t *bytes) {
    uint64_t lines = (uint64_t)(*bytes - (*bytes > 0)) / ALIGNMENT;
    int shift = lines < 8 ? 0 : 61 - __builtin_clzll(lines);
    *bytes = (int64_t)((lines >> shift) + 1) * ALIGNMENT << shift;
    return 4 * shift + (int)(lines >> shift);
}

static void free_spares(void *unused) {
    (void)unused;
    for (int size = 0; size < SIZE_CLASSES; size++) {
        for (void *block; (block = heap.spares[size]);) {
            heap.spares[size] = *(void **)block;
            free(((Header *)block)[-1].start);
        }
    }
    heap.spare_bytes = 0;
    heap.will_be_emptied = false;
}

void memory_free_spares(void) {
    free_spares(NULL);
    if (heap.other_spares)
        heap.free_other_spares(heap.other_spares);
}

void memory_set_other_spares(void *spares, void (*free_them)(void *)) {
    heap.other_spares = spares;
    heap.free_other_spares = free_them;
}

static pthread_key_t thread_end;
static void make_thread_end(void) { pthread_key_create(&thread_end, free_spares); }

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
    if (MAX_SPARE_BYTES > 0 && bytes <= LARGEST_SPARE) {
        void **list = &heap.spares[round_size(&bytes)], *spare = *list;
        if (spare) {
            *list = *(void **)spare;
            __builtin_prefetch(*list, 1);
            heap.spare_bytes -= bytes;
            heap.balance += bytes;
            return spare;
        }
    }
    if (bytes > ALWAYS_TRIED_BYTES && !memory_check_room((double)bytes, "one array"))
        return NULL;
    size_t padded = (size_t)bytes + sizeof(Header) + ALIGNMENT;
    char *start = malloc(padded);
    if (!start) {
        memory_free_spares();
        start = malloc(padded);
    }
    if (!start)
        return fail_null("out of memory: cannot allocate %.3g MiB", (double)bytes / 0x1p20);
    char *block = start + sizeof(Header);
    block += -(uintptr_t)block % ALIGNMENT;
    ((Header *)block)[-1] = (Header){start, bytes};
    prefer_huge_pages(block, bytes);
    heap.balance += bytes;
    return block;
}

void *memory_allocate_zeros(int64_t count, size_t size) {
    void *block = memory_allocate(count, size);
    return block ? memset(block, 0, (size_t)count * size) : NULL;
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
    heap.balance -= header.bytes;
    if (MAX_SPARE_BYTES == 0 || header.bytes > LARGEST_SPARE) {
        free(header.start);
        return;
    }
    if (heap.spare_bytes > MAX_SPARE_BYTES)
        free_spares(NULL); /* the sizes in use may have changed */
    if (!heap.will_be_emptied) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, make_thread_end);
        heap.will_be_emptied = pthread_setspecific(thread_end, &heap) == 0;
    }
    void **list = &heap.spares[round_size(&header.bytes)];
    *(void **)block = *list;
    *list = block;
    heap.spare_bytes += header.bytes;
}

int64_t memory_balance(void) { return heap.balance; }
