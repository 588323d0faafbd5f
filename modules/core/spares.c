#include "core/spares.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

/* The sizes that are kept: each multiple of 8 up to 2^9, then four between powers of two, up to 2^17. */
enum { STEP = 8, SMALL = 1 << 9, LARGEST = 1 << 17, LISTS = 1 + SMALL / STEP + 4 * (17 - 9), MOST_BYTES = 8 << 20 };

static _Thread_local struct {
    void *lists[LISTS]; /* linked through each block's first bytes */
    size_t bytes;
    bool will_be_emptied;
} spares;

static size_t largest;
static pthread_key_t thread_end;

static void free_spares(void *unused) {
    (void)unused;
    for (int i = 0; i < LISTS; i++) {
        for (void *block; (block = spares.lists[i]);) {
            spares.lists[i] = *(void **)block;
            free(block);
        }
    }
    spares.bytes = 0;
    spares.will_be_emptied = false;
}

__attribute__((constructor)) static void set_up(void) {
    if (!getenv("SOJOURN_NO_SPARES") && pthread_key_create(&thread_end, free_spares) == 0)
        largest = LARGEST;
}

/* log2 of the distance between the kept sizes around `bytes`. */
static int spacing_at(size_t bytes) { return bytes <= SMALL ? 3 : 61 - __builtin_clzll(bytes - 1); }

size_t spares_round_up(size_t bytes) {
    return bytes > largest ? bytes : ((bytes - 1) | (((size_t)1 << spacing_at(bytes)) - 1)) + 1;
}

/* NULL for a size that is not kept, as most strings have. */
static void **list_for(size_t bytes) {
    if (bytes == 0 || bytes > largest || bytes != spares_round_up(bytes))
        return NULL;
    int spacing = spacing_at(bytes);
    size_t earlier = bytes <= SMALL ? 0 : SMALL / STEP + 4 * (size_t)(spacing - spacing_at(SMALL + 1)) - 4;
    return &spares.lists[earlier + (bytes >> spacing)];
}

static void release(void *block, size_t size) {
    void **list = list_for(size);
    if (!list) {
        free(block);
        return;
    }
    if (spares.bytes > MOST_BYTES)
        free_spares(NULL); /* the sizes in use may have changed */
    if (!spares.will_be_emptied)
        spares.will_be_emptied = pthread_setspecific(thread_end, &spares) == 0;
    *(void **)block = *list;
    *list = block;
    spares.bytes += size;
    ASAN_POISON_MEMORY_REGION((void **)block + 1, size - sizeof block);
}

void *spares_reallocate(void *block, size_t old_size, size_t size) {
    void **list = list_for(size), *spare = list ? *list : NULL;
    if (size > 0 && !spare) {
        void *fresh = realloc(block, size);
        if (fresh)
            return fresh;
        free_spares(NULL); /* few as they are, they can split the heap into small pieces */
        return realloc(block, size);
    }
    if (spare) {
        ASAN_UNPOISON_MEMORY_REGION(spare, size);
        *list = *(void **)spare;
        __builtin_prefetch(*list, 1);
        spares.bytes -= size;
    }
    if (spare && block)
        memcpy(spare, block, old_size < size ? old_size : size);
    if (block)
        release(block, old_size);
    return spare;
}
