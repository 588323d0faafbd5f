#include "core/scope.h"

#include <stdlib.h>
#include <string.h>

#include "core/failure.h"
#include "core/memory.h"

/* An entry without `release` opens a scope, and its `object` is the frame's address. */
typedef struct {
    void *object;
    Release *release;
} Entry;

static _Thread_local struct {
    Entry *entries;
    size_t count, capacity;
} stack;

static bool push(Entry entry) {
    if (stack.count == stack.capacity) {
        size_t capacity = stack.capacity ? 2 * stack.capacity : 64;
        Entry *entries = realloc(stack.entries, capacity * sizeof *entries);
        if (!entries)
            return fail("out of memory");
        stack.entries = entries;
        stack.capacity = capacity;
    }
    stack.entries[stack.count++] = entry;
    return true;
}

size_t scope_open(const void *frame) {
    /* The C stack grows down, so a frame at or below this one has ended. */
    for (size_t i = stack.count; i-- > 0;) {
        if (stack.entries[i].release)
            continue;
        if ((uintptr_t)stack.entries[i].object > (uintptr_t)frame)
            break;
        scope_release(i);
    }
    size_t mark = stack.count;
    push((Entry){(void *)frame, NULL});
    return mark;
}

size_t scope_mark(void) { return stack.count; }

void scope_release(size_t mark) {
    while (stack.count > mark) {
        Entry entry = stack.entries[--stack.count];
        if (entry.release)
            entry.release(entry.object);
    }
}

void *scope_adopt(void *object, Release *release) {
    if (!object || push((Entry){object, release}))
        return object;
    release(object);
    return NULL;
}

void *scope_allocate(int64_t count, size_t size) { return scope_adopt(memory_allocate(count, size), memory_free); }

void *scope_allocate_zeros(int64_t count, size_t size) {
    return scope_adopt(memory_allocate_zeros(count, size), memory_free);
}

void scope_finish(void) {
    scope_release(0);
    free(stack.entries);
    memset(&stack, 0, sizeof stack);
}
