#include "envs/sharing/heap.h"

#include <stdlib.h>
#include <string.h>

enum { CHUNK_BYTES = 64 << 10, LARGEST = HEAP_GRAIN * HEAP_SIZES };

static size_t grains(size_t bytes) { return (bytes + HEAP_GRAIN - 1) / HEAP_GRAIN; }

static void *take(Heap *heap, size_t size) {
    if (size > LARGEST)
        return malloc(size);
    void **list = &heap->freed[grains(size)], *block = *list;
    if (block) {
        *list = *(void **)block;
        return block;
    }
    size = grains(size) * HEAP_GRAIN;
    if (!heap->chunks || (size_t)(heap->end - heap->next) < size) {
        char *chunk = malloc(CHUNK_BYTES);
        if (!chunk)
            return NULL;
        *(void **)chunk = heap->chunks;
        heap->chunks = chunk;
        heap->next = chunk + HEAP_GRAIN;
        heap->end = chunk + CHUNK_BYTES;
    }
    heap->next += size;
    return heap->next - size;
}

void *heap_reallocate(void *context, void *block, size_t old_size, size_t size) {
    Heap *heap = context;
    if (block && old_size > LARGEST && size > LARGEST)
        return realloc(block, size);
    void *fresh = size > 0 ? take(heap, size) : NULL;
    if (!block || (size > 0 && !fresh))
        return fresh;
    if (fresh)
        memcpy(fresh, block, old_size < size ? old_size : size);
    if (old_size > LARGEST) {
        free(block);
    } else {
        *(void **)block = heap->freed[grains(old_size)];
        heap->freed[grains(old_size)] = block;
    }
    return fresh;
}

void heap_clear(Heap *heap) {
    for (void *chunk; (chunk = heap->chunks);) {
        heap->chunks = *(void **)chunk;
        free(chunk);
    }
}
