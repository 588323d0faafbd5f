/* Values that pass straight from one Lua state to another, while neither is running anything else. */
#pragma once

#include "core/binding_lua.h"

/* The indices are of tables on the stack of `to`. Each has the address of an object of `from` as its key. */
typedef struct {
    lua_State *from, *to;
    int common; /* what stands for each object that both states have */
    int made;   /* gets what stands for each other one */
    int twins;  /* or 0: for some objects, the ones that they were copied from, which then stand for them */
    int drafts; /* with `twins`: gets the new contents of each of those, by the twin itself, which stays as it is */
} Passage;

/* Pushes onto `to` a deep copy of a value of `from`. It allocates nothing in `from`, and raises its errors in `to`. */
void passage_copy(const Passage *passage, int index);

/* Gives each twin among the drafts at `index` its new contents. */
void passage_commit(lua_State *L, int index);

/* A number that changes with the contents of any of the objects in a list: a table's entries, a function's variables,
 * a tensor's elements or a stream's position. */
uint64_t passage_fingerprint(lua_State *L, int list);
