/* sojourn.mdp.envs.native: what is done to a copy of an env for every outcome of every step. */
#include <math.h>
#include <string.h>

#include "core/modules_lua.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

enum { MAX_DEPTH = 150, FEW_TABLES = 16, NAMED_POSITIONS = 16 };

/* The arguments of `copy`, and then the slots in which it keeps the tables that it has made. */
enum { FIXED = 2, CONVERT, LATER_TABLES, FIRST_TABLES };

typedef struct {
    const void *originals[FEW_TABLES];
    int tables;
    int64_t entries;
} Copying;

static bool push_made(lua_State *L, const Copying *copying, int original) {
    const void *address = lua_topointer(L, original);
    for (int at = 0; at < copying->tables; at++) {
        if (copying->originals[at] == address) {
            lua_pushvalue(L, FIRST_TABLES + at);
            return true;
        }
    }
    if (lua_isnil(L, LATER_TABLES))
        return false;
    if (lua_rawgetp(L, LATER_TABLES, address) != LUA_TNIL)
        return true;
    lua_pop(L, 1);
    return false;
}

static void note_made(lua_State *L, Copying *copying, int original) {
    if (copying->tables < FEW_TABLES) {
        lua_copy(L, -1, FIRST_TABLES + copying->tables);
        copying->originals[copying->tables++] = lua_topointer(L, original);
        return;
    }
    if (lua_isnil(L, LATER_TABLES)) {
        lua_newtable(L);
        lua_replace(L, LATER_TABLES);
    }
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LATER_TABLES, lua_topointer(L, original));
}

static bool has_flag(lua_State *L, int index, const char *name) {
    if (luaL_getmetafield(L, index, name) == LUA_TNIL)
        return false;
    lua_pop(L, 1);
    return true;
}

static inline bool is_object(lua_State *L) {
    const int type = lua_type(L, -1);
    return type == LUA_TTABLE || type == LUA_TUSERDATA;
}

static void replace_by_copy(lua_State *L, Copying *copying, int depth);

static void push_table_copy(lua_State *L, Copying *copying, int original, int depth) {
    if (depth > MAX_DEPTH)
        raise_error(L, "the state is nested more than %d deep", MAX_DEPTH);
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    const int length = (int)lua_rawlen(L, original);
    lua_createtable(L, length, length > 0 ? 0 : depth == 0 ? 8 : 2);
    note_made(L, copying, original);
    for (lua_pushnil(L); lua_next(L, original); copying->entries++) {
        lua_pushvalue(L, -2);
        if (is_object(L))
            replace_by_copy(L, copying, depth + 1);
        lua_pushvalue(L, -2);
        if (is_object(L))
            replace_by_copy(L, copying, depth + 1);
        lua_rawset(L, original + 1);
        lua_pop(L, 1);
    }
    if (lua_getmetatable(L, original))
        lua_setmetatable(L, -2);
}

static void replace_by_copy(lua_State *L, Copying *copying, int depth) {
    const int type = lua_type(L, -1), original = lua_gettop(L);
    lua_pushvalue(L, original);
    const bool is_fixed = lua_rawget(L, FIXED) != LUA_TNIL && depth > 0;
    lua_pop(L, 1);
    if (is_fixed || (depth > 0 && has_flag(L, original, "__constant")))
        return;
    if (push_made(L, copying, original)) {
        lua_replace(L, original);
        return;
    }
    Tensor *tensor = type == LUA_TUSERDATA ? test_tensor(L, original) : NULL;
    if (tensor) {
        push_tensor(L, tensor_clone(tensor_detach(tensor)));
        note_made(L, copying, original);
        copying->entries += 16 + tensor_count(tensor) / 16;
    } else if (type == LUA_TTABLE && !(depth > 0 && has_flag(L, original, "__unknown"))) {
        push_table_copy(L, copying, original, depth);
    } else {
        lua_pushvalue(L, CONVERT);
        lua_pushvalue(L, original);
        lua_call(L, 1, 1);
    }
    lua_replace(L, original);
}

/* (value, fixed, convert) -> a deep copy, and its number of entries. The keys of `fixed` are shared, and `convert`
 * gives what stands for an unknown number or for a userdata that is no tensor. */
static int copy(lua_State *L) {
    if (!lua_istable(L, FIXED))
        raise_argument(L, FIXED, "what is fixed", "a table");
    lua_settop(L, CONVERT);
    luaL_checkstack(L, FEW_TABLES + LUA_MINSTACK, NULL);
    lua_settop(L, FIRST_TABLES + FEW_TABLES - 1);
    Copying copying = {0};
    lua_pushvalue(L, 1);
    if (is_object(L))
        replace_by_copy(L, &copying, 0);
    lua_pushinteger(L, copying.entries);
    return 2;
}

static bool is_alike(lua_State *L, int first, int second, int known, int depth);

/* The entries of one table against another's. If `only_missing`, those that both have are not compared. */
static bool has_entries(lua_State *L, int owner, int other, int known, bool only_missing, int depth) {
    const int top = lua_gettop(L), key = top + 1;
    bool alike = true;
    for (lua_pushnil(L); alike && lua_next(L, owner); lua_settop(L, key)) {
        lua_pushvalue(L, key);
        if ((lua_rawget(L, other) != LUA_TNIL && only_missing) || lua_rawequal(L, -1, -2))
            continue;
        if (lua_type(L, key) == LUA_TSTRING ||
            (lua_isinteger(L, key) && (lua_Unsigned)lua_tointeger(L, key) <= NAMED_POSITIONS))
            lua_pushvalue(L, key);
        else
            lua_pushboolean(L, true);
        if (lua_istable(L, known))
            lua_rawget(L, known);
        else
            lua_pushnil(L);
        alike = is_alike(L, key + 1, key + 2, lua_gettop(L), depth + 1);
    }
    lua_settop(L, top);
    return alike;
}

/* Tables that hold each other are compared this deep. */
enum { COMPARED_DEPTH = 6 };

static bool is_alike(lua_State *L, int first, int second, int known, int depth) {
    if (lua_isboolean(L, known) || lua_rawequal(L, first, second) || depth > COMPARED_DEPTH)
        return true;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (lua_istable(L, first) && lua_istable(L, second))
        return has_entries(L, first, second, known, false, depth) && has_entries(L, second, first, known, true, depth);
    Tensor *ours = test_tensor(L, first), *theirs = test_tensor(L, second);
    if (!ours || !theirs || tensor_count(ours) != tensor_count(theirs))
        return false;
    ours = check_result(L, tensor_packed(tensor_detach(ours), FLOAT64));
    theirs = check_result(L, tensor_packed(tensor_detach(theirs), FLOAT64));
    return memcmp(ours->data, theirs->data, (size_t)tensor_count(ours) * sizeof(double)) == 0;
}

/* (first, second, known?) -> whether they are equal but for the fields that are `true` in the tree `known`. There the
 * key `true` stands for every key that is neither text nor a small position. */
static int alike(lua_State *L) {
    lua_settop(L, 3);
    return push_boolean(L, is_alike(L, 1, 2, 3, 0));
}

typedef enum { OBSERVATION, MASK, EXTRA } Part;

static bool add_number(luaL_Buffer *key, Part part, double number) {
    const double exact = number + 0.0; /* without the sign of a zero */
    const float seen = (float)number + 0.0F;
    if (part == MASK)
        luaL_addchar(key, (char)(number != 0));
    else if (part == OBSERVATION)
        luaL_addlstring(key, (const char *)&seen, sizeof seen);
    else
        luaL_addlstring(key, (const char *)&exact, sizeof exact);
    return part != OBSERVATION || isfinite(seen);
}

/* The buffer must be on top of the stack whenever it grows, so the value at each depth has a slot below it. */
static bool add_value(lua_State *L, luaL_Buffer *key, Part part, int slot, int last_slot) {
    const int type = lua_type(L, slot);
    if (type == LUA_TNUMBER || type == LUA_TBOOLEAN)
        return add_number(key, part, type == LUA_TNUMBER ? lua_tonumber(L, slot) : lua_toboolean(L, slot));
    if (type == LUA_TSTRING && part != OBSERVATION) {
        if (part == EXTRA)
            add_number(key, part, (double)lua_rawlen(L, slot));
        luaL_addlstring(key, lua_tostring(L, slot), lua_rawlen(L, slot));
        return true;
    }
    bool sound = true;
    if (type == LUA_TTABLE && slot < last_slot && !has_flag(L, slot, "__unknown")) {
        const lua_Integer length = (lua_Integer)lua_rawlen(L, slot);
        if (part == EXTRA)
            add_number(key, part, (double)length);
        for (lua_Integer at = 1; sound && at <= length; at++) {
            lua_rawgeti(L, slot, at);
            lua_replace(L, slot + 1);
            sound = add_value(L, key, part, slot + 1, last_slot);
        }
        return sound;
    }
    Tensor *tensor = test_tensor(L, slot);
    if (tensor)
        tensor = check_result(L, tensor_packed(tensor_detach(tensor), FLOAT64));
    for (int64_t at = 0; tensor && sound && at < tensor_count(tensor); at++)
        sound = add_number(key, part, ((const double *)tensor->data)[at]);
    return tensor && sound;
}

/* (observation, mask?, extra?) -> the observation as float32, the mask as bytes, and then the rest, in one string; or
 * nil if something in them is no plain number. */
static int key(lua_State *L) {
    const int first_slot = 4, last_slot = first_slot + MAX_RANK;
    luaL_checkstack(L, last_slot + LUA_MINSTACK, NULL);
    lua_settop(L, last_slot);
    luaL_Buffer bytes;
    luaL_buffinit(L, &bytes);
    for (Part part = OBSERVATION; part <= EXTRA; part++) {
        lua_copy(L, (int)part + 1, first_slot);
        if ((part == OBSERVATION || !lua_isnil(L, first_slot)) && !add_value(L, &bytes, part, first_slot, last_slot))
            return 0;
    }
    luaL_pushresult(&bytes);
    return 1;
}

static int open_copies(lua_State *L) {
    static const luaL_Reg functions[] = {{"copy", copy}, {"alike", alike}, {"key", key}, {NULL, NULL}};
    require_tensor(L);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.mdp.envs.native", open_copies)
