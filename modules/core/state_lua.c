#include "core/state_lua.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

#include "core/memory.h"

/* The collector frees thousands of small objects at a time. malloc would merge them and split them again, which takes
 * a tenth of a script's time. The sanitizers must see every free. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { MAX_SPARE_BYTES = 0 };
#else
enum { MAX_SPARE_BYTES = 2 << 20 };
#endif
enum { STEP = 8, LARGEST_SPARE = 512 };

/* Freed blocks of malloc's, linked through their first bytes. Those in lists[n] have n × STEP bytes. */
typedef struct {
    void *lists[LARGEST_SPARE / STEP + 1];
    size_t bytes;
} Spares;

/* Strings come in any size, and are left to malloc. */
static void **list_for(Spares *spares, size_t size) {
    return size > 0 && size <= LARGEST_SPARE && size % STEP == 0 ? &spares->lists[size / STEP] : NULL;
}

static void free_spares(void *context) {
    Spares *spares = context;
    for (int n = 0; n <= LARGEST_SPARE / STEP; n++) {
        for (void *block; (block = spares->lists[n]);) {
            spares->lists[n] = *(void **)block;
            free(block);
        }
    }
    spares->bytes = 0;
}

static void release(Spares *spares, void *block, size_t size) {
    void **list = list_for(spares, size);
    if (!list) {
        free(block);
        return;
    }
    *(void **)block = *list;
    *list = block;
    spares->bytes += size;
    if (spares->bytes > MAX_SPARE_BYTES)
        free_spares(spares); /* the sizes in use may have changed */
}

/* A lua_Alloc. */
static void *allocate(void *context, void *block, size_t old_size, size_t size) {
    Spares *spares = context;
    void **list = list_for(spares, size), *spare = list ? *list : NULL;
    if (size > 0 && !spare) {
        void *fresh = realloc(block, size);
        if (!fresh)
            memory_free_spares(); /* Lua collects, and asks again */
        return fresh;
    }
    if (spare) {
        *list = *(void **)spare;
        __builtin_prefetch(*list, 1);
        spares->bytes -= size;
    }
    if (spare && block)
        memcpy(spare, block, old_size < size ? old_size : size);
    if (block)
        release(spares, block, old_size);
    return spare;
}

lua_State *state_open(void) {
    Spares *spares = calloc(1, sizeof *spares);
    lua_State *L = spares ? luaL_newstate() : NULL;
    if (!L) {
        free(spares);
        return NULL;
    }
    lua_setallocf(L, allocate, spares);
    memory_set_other_spares(spares, free_spares);
    return L;
}

void state_close(lua_State *L) {
    void *spares = NULL;
    lua_getallocf(L, &spares);
    lua_close(L);
    memory_set_other_spares(NULL, NULL);
    free_spares(spares);
    free(spares);
}
