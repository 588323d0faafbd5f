/* `pairs` and `next` in an order that depends on a table's keys alone.
 *
 * Lua's own order depends on a hash seed that is new in each process, and on a table's history, which a checkpoint does
 * not keep. Sojourn's code never relies on it, and keeps the faster originals. */
#include "core/ordered_lua.h"

#include <stdlib.h>
#include <string.h>

#include "core/standard_lua.h"

enum { FEW = 32 };

/* In the order of a traversal. */
typedef enum { KEY_POSITION, KEY_NUMBER, KEY_STRING, KEY_BOOLEAN, KEY_OBJECT } KeyKind;

typedef struct {
    long double number; /* which holds any integer, float or address exactly */
    const char *bytes;
    size_t length;
    lua_Integer found; /* its place in Lua's own order */
    KeyKind kind;
} Key;

static Key key_at(lua_State *L, int index) {
    Key key = {.kind = KEY_NUMBER};
    if (lua_isinteger(L, index)) {
        key.number = (long double)lua_tointeger(L, index);
        key.kind = key.number > 0 ? KEY_POSITION : KEY_NUMBER;
    } else if (lua_type(L, index) == LUA_TNUMBER) {
        key.number = lua_tonumber(L, index);
    } else if (lua_type(L, index) == LUA_TSTRING) {
        key.kind = KEY_STRING;
        key.bytes = lua_tolstring(L, index, &key.length);
    } else if (lua_isboolean(L, index)) {
        key = (Key){.kind = KEY_BOOLEAN, .number = lua_toboolean(L, index)};
    } else {
        key = (Key){.kind = KEY_OBJECT, .number = (long double)(uintptr_t)lua_topointer(L, index)};
    }
    return key;
}

static int compare_keys(const void *first, const void *second) {
    const Key *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->kind != KEY_STRING)
        return (a->number > b->number) - (a->number < b->number);
    int order = memcmp(a->bytes, b->bytes, a->length < b->length ? a->length : b->length);
    return order ? order : (a->length > b->length) - (a->length < b->length);
}

typedef struct {
    lua_Integer count;
    bool in_order; /* Lua's own order is the wanted one, as for any list */
} Survey;

/* Looks over the table at index 1, and pushes its first key, or nil. */
static Survey survey(lua_State *L) {
    Survey found = {0, true};
    Key first = {0}, previous = {0};
    int objects = 0;
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, 1); found.count++) {
        lua_pop(L, 1);
        Key key = key_at(L, -1);
        found.in_order = found.in_order && (found.count == 0 || compare_keys(&previous, &key) < 0);
        if (!found.in_order ? compare_keys(&key, &first) < 0 : found.count == 0) {
            first = key;
            lua_copy(L, -1, -2);
        }
        previous = key;
        objects += key.kind == KEY_OBJECT && objects < 2;
    }
    if (objects > 1)
        standard_note_hazard(L, "pairs");
    return found;
}

/* Pushes a list of the keys of the table at index 1, in order. Entry 0 counts those that have been visited. */
static void push_sorted_keys(lua_State *L, lua_Integer count) {
    lua_createtable(L, (int)count, 1);
    lua_createtable(L, (int)count, 0);
    const int sorted = lua_gettop(L) - 1, unsorted = sorted + 1;
    Key *keys = malloc((size_t)(count + 1) * sizeof *keys); /* nothing below raises an error */
    if (!keys)
        raise_error(L, "out of memory");
    lua_Integer taken = 0;
    for (lua_pushnil(L); taken < count && lua_next(L, 1); taken++) {
        lua_copy(L, -2, -1);
        keys[taken] = key_at(L, -1);
        keys[taken].found = taken + 1;
        lua_rawseti(L, unsorted, taken + 1);
    }
    qsort(keys, (size_t)taken, sizeof *keys, compare_keys);
    for (lua_Integer i = 0; i < taken; i++) {
        lua_rawgeti(L, unsorted, keys[i].found);
        lua_rawseti(L, sorted, i + 1);
    }
    free(keys);
    lua_settop(L, sorted);
}

static lua_Integer visited_count(lua_State *L, int keys) {
    lua_rawgeti(L, keys, 0);
    lua_Integer visited = lua_tointeger(L, -1);
    lua_pop(L, 1);
    return visited;
}

/* Whether the key at index 2 is the one that a traversal of these keys gave last. */
static bool is_at_key(lua_State *L, int keys) {
    lua_rawgeti(L, keys, visited_count(L, keys));
    bool same = visited_count(L, keys) > 0 && lua_rawequal(L, -1, 2);
    lua_pop(L, 1);
    return same;
}

/* How many of the keys come no later than the one at index 2. */
static lua_Integer count_up_to_key(lua_State *L, int keys) {
    const Key given = key_at(L, 2);
    lua_Integer count = 0;
    for (; !lua_isnil(L, 2) && lua_rawgeti(L, keys, count + 1) != LUA_TNIL; count++, lua_pop(L, 1)) {
        const Key key = key_at(L, -1);
        if (compare_keys(&key, &given) > 0)
            break;
    }
    return count;
}

/* Returns the entry after the key at index 2, passing over those that have been removed since the keys were listed. */
static int visit(lua_State *L, int keys) {
    lua_Integer visited = is_at_key(L, keys) ? visited_count(L, keys) : count_up_to_key(L, keys);
    while (lua_rawgeti(L, keys, ++visited) != LUA_TNIL) {
        lua_pushvalue(L, -1);
        if (lua_rawget(L, 1) != LUA_TNIL) {
            lua_pushinteger(L, visited);
            lua_rawseti(L, keys, 0);
            return 2;
        }
        lua_pop(L, 2);
    }
    return 1;
}

static int iterate(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 2);
    return visit(L, lua_upvalueindex(1));
}

/* The upvalues are the count of the keys that have been visited, and then the keys. */
static int iterate_few(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 2);
    int last = 1; /* the upvalue of the key that was given */
    if (!lua_isnil(L, 2)) {
        last += (int)lua_tointeger(L, lua_upvalueindex(1));
        if (last == 1 || !lua_rawequal(L, 2, lua_upvalueindex(last)))
            for (last = 2; last <= FEW && !lua_rawequal(L, 2, lua_upvalueindex(last));)
                last++;
    }
    while (!lua_isnone(L, lua_upvalueindex(++last))) {
        lua_pushvalue(L, lua_upvalueindex(last));
        lua_pushvalue(L, -1);
        if (lua_rawget(L, 1) != LUA_TNIL) {
            lua_pushinteger(L, last - 1);
            lua_replace(L, lua_upvalueindex(1));
            return 2;
        }
        lua_pop(L, 2);
    }
    lua_pushnil(L);
    return 1;
}

/* An env's tables are mostly small, and are traversed on every step. This pushes an iterator for such a one at the cost
 * of one pass and one allocation. It returns false for a large one, and where a key is an object. */
static bool push_iterator_of_few(lua_State *L) {
    Key keys[FEW];
    int order[FEW], count = 0;
    luaL_checkstack(L, 2 * FEW + LUA_MINSTACK, NULL);
    for (lua_pushnil(L); lua_next(L, 1); count++) {
        lua_copy(L, -2, -1); /* one copy stays, at index count + 2 */
        if (count == FEW || (keys[count] = key_at(L, -1)).kind == KEY_OBJECT)
            return false;
        int place = count;
        for (; place > 0 && compare_keys(&keys[count], &keys[order[place - 1]]) < 0; place--)
            order[place] = order[place - 1];
        order[place] = count;
    }
    lua_pushinteger(L, 0);
    for (int i = 0; i < count; i++)
        lua_pushvalue(L, order[i] + 2);
    lua_pushcclosure(L, iterate_few, count + 1);
    return true;
}

/* The upvalue is the original. */
static int ordered_pairs(lua_State *L) {
    const lua_CFunction original = lua_tocfunction(L, lua_upvalueindex(1));
    if (!lua_istable(L, 1) || standard_caller_is_own(L) || luaL_getmetafield(L, 1, "__pairs") != LUA_TNIL)
        return original(L);
    lua_settop(L, 1);
    if (lua_rawlen(L, 1) > 0 || !push_iterator_of_few(L)) {
        lua_settop(L, 1);
        const Survey found = survey(L);
        if (found.in_order)
            return original(L);
        push_sorted_keys(L, found.count);
        lua_pushcclosure(L, iterate, 1);
    }
    lua_pushvalue(L, 1);
    lua_pushnil(L);
    return 3;
}

/* The upvalues are the original, and the sorted keys of each table that is being traversed. */
static int ordered_next(lua_State *L) {
    const int traversals = lua_upvalueindex(2), keys = 3;
    if (!lua_istable(L, 1) || standard_caller_is_own(L))
        return lua_tocfunction(L, lua_upvalueindex(1))(L);
    lua_settop(L, 2);
    lua_pushvalue(L, 1);
    lua_rawget(L, traversals);
    if (lua_isnil(L, 2)) { /* often only a test for emptiness, which needs no sorting */
        lua_pushvalue(L, 1);
        lua_pushnil(L);
        lua_rawset(L, traversals);
        if (lua_rawgeti(L, 1, 1) != LUA_TNIL)
            lua_pushinteger(L, 1);
        else if (survey(L).count == 0)
            return 1;
        lua_pushvalue(L, -1);
        lua_rawget(L, 1);
        return 2;
    }
    if (lua_isnil(L, keys) || !is_at_key(L, keys)) {
        push_sorted_keys(L, survey(L).count);
        lua_copy(L, -1, keys);
        lua_pushvalue(L, 1);
        lua_pushvalue(L, keys);
        lua_rawset(L, traversals);
    }
    return visit(L, keys);
}

void ordered_replace_pairs(lua_State *L) {
    lua_pushcclosure(L, ordered_pairs, 1);
    lua_setglobal(L, "pairs");
}

void ordered_replace_next(lua_State *L) {
    lua_newtable(L);
    lua_newtable(L);
    lua_pushliteral(L, "k");
    lua_setfield(L, -2, "__mode");
    lua_setmetatable(L, -2);
    lua_pushcclosure(L, ordered_next, 2);
    lua_setglobal(L, "next");
}
