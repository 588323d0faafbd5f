#include "envs/sharing/passage_lua.h"

#include <string.h>

#include "random/random_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

enum { MAX_DEPTH = 200, ROOM = 8 };

static void copy_value(const Passage *passage, int index, int depth);

static bool push_known(lua_State *L, int table, const void *address) {
    if (table && lua_rawgetp(L, table, address) != LUA_TNIL)
        return true;
    lua_pop(L, table ? 1 : 0);
    return false;
}

static void remember(const Passage *passage, const void *address) {
    lua_pushvalue(passage->to, -1);
    lua_rawsetp(passage->to, passage->made, address);
}

/* Pops a draft, and leaves the twin that is under it. */
static void leave_draft(const Passage *passage) {
    lua_pushvalue(passage->to, -2);
    lua_insert(passage->to, -2);
    lua_rawset(passage->to, passage->drafts);
}

/* A class, or what is declared constant, is known by its identity, which a copy would lose. */
static bool is_class(lua_State *L, int index) {
    if (lua_type(L, index) != LUA_TSTRING)
        return false;
    const char *key = lua_tostring(L, index);
    return key[0] == '_' && (strcmp(key, "__index") == 0 || strcmp(key, "__constant") == 0);
}

static void copy_table(const Passage *passage, int index, int depth) {
    lua_State *from = passage->from, *to = passage->to;
    const void *address = lua_topointer(from, index);
    const bool has_twin = push_known(to, passage->twins, address);
    if (has_twin)
        remember(passage, address);
    lua_createtable(to, (int)lua_rawlen(from, index), 0);
    if (!has_twin)
        remember(passage, address);
    for (lua_pushnil(from); lua_next(from, index); lua_pop(from, 1)) {
        const int value = lua_gettop(from);
        if (is_class(from, value - 1))
            luaL_error(to, "its state holds a class that was made since its setup");
        copy_value(passage, value - 1, depth + 1);
        copy_value(passage, value, depth + 1);
        lua_rawset(to, -3);
    }
    if (lua_getmetatable(from, index)) {
        if (!push_known(to, passage->common, lua_topointer(from, -1)))
            luaL_error(to, "its state holds a metatable that was made since its setup");
        lua_setmetatable(to, -2);
        lua_pop(from, 1);
    }
    if (has_twin)
        leave_draft(passage);
}

static void copy_userdata(const Passage *passage, int index) {
    lua_State *from = passage->from, *to = passage->to;
    Tensor *tensor = test_tensor(from, index);
    const Stream *stream = test_stream(from, index);
    if (stream) {
        push_stream(to, *stream);
    } else if (!tensor || tensor->requires_grad) {
        luaL_error(to, "its state holds %s", tensor ? "a tensor with gradients" : "an object written in C");
    } else if (push_known(to, passage->made, tensor->storage)) {
        luaL_error(to, "its state holds two views of one tensor");
    } else {
        lua_pushboolean(to, true);
        lua_rawsetp(to, passage->made, tensor->storage);
        push_tensor(to, tensor_clone(tensor));
    }
    if (push_known(to, passage->twins, lua_topointer(from, index))) {
        lua_insert(to, -2);
        leave_draft(passage);
    }
    remember(passage, lua_topointer(from, index));
}

static void copy_value(const Passage *passage, int index, int depth) {
    lua_State *from = passage->from, *to = passage->to;
    const int type = lua_type(from, index);
    size_t length = 0;
    if (type == LUA_TNUMBER && lua_isinteger(from, index)) {
        lua_pushinteger(to, lua_tointeger(from, index));
    } else if (type == LUA_TNUMBER) {
        lua_pushnumber(to, lua_tonumber(from, index));
    } else if (type == LUA_TSTRING) {
        const char *text = lua_tolstring(from, index, &length);
        lua_pushlstring(to, text, length);
    } else if (type == LUA_TBOOLEAN) {
        lua_pushboolean(to, lua_toboolean(from, index));
    } else if (type == LUA_TLIGHTUSERDATA) {
        lua_pushlightuserdata(to, lua_touserdata(from, index));
    } else if (type == LUA_TNIL || type == LUA_TNONE) {
        lua_pushnil(to);
    } else if (depth > MAX_DEPTH || !lua_checkstack(from, ROOM) || !lua_checkstack(to, ROOM)) {
        luaL_error(to, "its state is nested more than %d deep", MAX_DEPTH);
    } else if (push_known(to, passage->common, lua_topointer(from, index)) ||
               push_known(to, passage->made, lua_topointer(from, index))) {
        return;
    } else if (type == LUA_TTABLE) {
        copy_table(passage, index, depth);
    } else if (type == LUA_TUSERDATA) {
        copy_userdata(passage, index);
    } else {
        luaL_error(to, "its state holds a %s that was made since its setup",
                   type == LUA_TTHREAD ? "coroutine" : "function");
    }
}

void passage_copy(const Passage *passage, int index) { copy_value(passage, lua_absindex(passage->from, index), 0); }

static void refill(lua_State *L, int twin, int draft) {
    for (lua_pushnil(L); lua_next(L, twin);) {
        lua_pop(L, 1);
        lua_pushvalue(L, -1);
        lua_pushnil(L);
        lua_rawset(L, twin);
    }
    for (lua_pushnil(L); lua_next(L, draft);) {
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, twin);
    }
    if (!lua_getmetatable(L, draft))
        lua_pushnil(L);
    lua_setmetatable(L, twin);
}

static uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

static uint64_t mixed_with_bytes(uint64_t hash, const void *bytes, size_t count) {
    uint64_t sum = 0, word = 0; /* a sum, so that no word waits for the one before */
    size_t at = 0;
    for (; at + sizeof word <= count; at += sizeof word) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        sum += mixed(mixed(at, word), 0);
    }
    memcpy(&word, (const char *)bytes + at, count - at);
    return mixed(mixed(hash, sum), word);
}

/* An object, or a string, counts by its address. */
static uint64_t mixed_with_value(uint64_t hash, lua_State *L, int index) {
    const int type = lua_type(L, index);
    if (type != LUA_TNUMBER)
        return mixed(hash, type == LUA_TBOOLEAN ? 1U + lua_toboolean(L, index) : (uintptr_t)lua_topointer(L, index));
    if (lua_isinteger(L, index))
        return mixed(~hash, (uint64_t)lua_tointeger(L, index));
    const lua_Number number = lua_tonumber(L, index);
    return mixed_with_bytes(hash + 1, &number, sizeof number);
}

static uint64_t fingerprint_of(lua_State *L, int index) {
    uint64_t hash = 1;
    if (lua_istable(L, index)) {
        for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) /* a sum, as their order may change */
            hash += mixed_with_value(mixed_with_value(1, L, -2), L, -1);
    } else if (lua_isfunction(L, index)) {
        for (int variable = 1; lua_getupvalue(L, index, variable); variable++, lua_pop(L, 1))
            hash = mixed_with_value(hash, L, -1);
    } else if (test_stream(L, index)) {
        hash = mixed_with_bytes(hash, test_stream(L, index), sizeof(Stream));
    } else if (test_tensor(L, index)) {
        Tensor *tensor = tensor_detach(test_tensor(L, index));
        tensor = check_result(L, tensor ? tensor_packed(tensor, tensor->dtype) : NULL);
        hash = mixed_with_bytes(hash, tensor->data, (size_t)(tensor_count(tensor) * dtype_size(tensor->dtype)));
    }
    return hash;
}

uint64_t passage_fingerprint(lua_State *L, int list) {
    uint64_t hash = 1;
    for (lua_Integer i = 1, count = check_list(L, list, "the objects"); i <= count; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, list, i);
        hash = mixed(hash, fingerprint_of(L, lua_gettop(L)));
    }
    return hash;
}

void passage_commit(lua_State *L, int index) {
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        const int draft = lua_gettop(L), twin = draft - 1;
        if (lua_istable(L, twin) && lua_istable(L, draft))
            refill(L, twin, draft);
        else if (test_stream(L, twin) && test_stream(L, draft))
            *test_stream(L, twin) = *test_stream(L, draft);
        else if (test_tensor(L, twin) && test_tensor(L, draft) && fingerprint_of(L, twin) != fingerprint_of(L, draft))
            check_status(L, tensor_copy(test_tensor(L, twin), test_tensor(L, draft)));
    }
}
