/* sojourn.core.json, on Jansson. Integers keep 64 bits and floats every digit; keys are written in order. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "core/modules_lua.h"
#include "core/scope.h"

enum { MAX_DEPTH = 100 };

static void release_json(void *value) { json_decref(value); }

static json_t *adopt(lua_State *L, json_t *value) {
    if (!scope_adopt(value, release_json))
        raise_error(L, "out of memory");
    return value;
}

static void check_depth(lua_State *L, int depth) {
    if (depth > MAX_DEPTH || !lua_checkstack(L, 4))
        raise_error(L, "tables are nested more than %d deep", MAX_DEPTH);
}

/* Jansson fails alike for text that is not UTF-8 and for lack of memory, so errno must tell which it was. */
static json_t *text_to_json(lua_State *L, int index, const char *name) {
    const char *bytes = check_string(L, index, name);
    errno = 0;
    json_t *text = json_string(bytes);
    if (!text && errno != ENOMEM)
        raise_argument(L, index, name, "valid UTF-8");
    return adopt(L, text);
}

static json_t *to_json(lua_State *L, int index, int depth);

/* A table is an array unless it has string keys, so an empty one is `[]`. */
static json_t *table_to_json(lua_State *L, int index, int depth) {
    check_depth(L, depth);
    json_t *object = adopt(L, json_object()), *array = adopt(L, json_array());
    lua_Integer length = (lua_Integer)lua_rawlen(L, index), others = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        size_t mark = scope_mark();
        const char *key = lua_type(L, -2) == LUA_TSTRING ? json_string_value(text_to_json(L, -2, "a key")) : NULL;
        if (!key)
            others++;
        else if (json_object_set_nocheck(object, key, to_json(L, lua_gettop(L), depth + 1)) != 0)
            raise_error(L, "out of memory");
        scope_release(mark);
    }
    if (others != length || (length > 0 && json_object_size(object) > 0))
        raise_error(L, "a table must be a list, or have string keys only");
    for (lua_Integer i = 1; i <= length; i++) {
        size_t mark = scope_mark();
        lua_rawgeti(L, index, i);
        if (json_array_append(array, to_json(L, lua_gettop(L), depth + 1)) != 0)
            raise_error(L, "out of memory");
        lua_pop(L, 1);
        scope_release(mark);
    }
    return json_object_size(object) > 0 ? object : array;
}

static json_t *to_json(lua_State *L, int index, int depth) {
    switch (lua_type(L, index)) {
    case LUA_TBOOLEAN:
        return json_boolean(lua_toboolean(L, index));
    case LUA_TNUMBER:
        if (lua_isinteger(L, index))
            return adopt(L, json_integer(lua_tointeger(L, index)));
        if (!isfinite(lua_tonumber(L, index)))
            raise_argument(L, index, "a number", "finite");
        return adopt(L, json_real(lua_tonumber(L, index)));
    case LUA_TSTRING:
        return text_to_json(L, index, "a string");
    case LUA_TTABLE:
        return table_to_json(L, index, depth);
    default:
        raise_argument(L, index, "a value", "a boolean, number, string or table");
    }
}

static const char *dump(lua_State *L, const json_t *value, size_t flags) {
    const char *text = scope_adopt(json_dumps(value, flags | JSON_SORT_KEYS | JSON_ENCODE_ANY), free);
    if (!text)
        raise_error(L, "out of memory");
    return text;
}

static int encode(lua_State *L) {
    bool pretty = optional_boolean(L, 2, "pretty", false);
    json_t *value = to_json(L, 1, 0);
    if (!pretty) {
        lua_pushstring(L, dump(L, value, JSON_COMPACT));
        return 1;
    }
    /* People read this form, so write 0.1 and not 0.10000000000000001 whenever that loses nothing. */
    const char *text = dump(L, value, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    bool exact = json_equal(value, scope_adopt(json_loads(text, JSON_DECODE_ANY, NULL), release_json));
    return push_string(L, exact ? text : dump(L, value, JSON_INDENT(2)));
}

static bool push_json(lua_State *L, json_t *value, int depth) {
    if (depth > MAX_DEPTH || !lua_checkstack(L, 4))
        return false;
    if (json_is_object(value)) {
        lua_newtable(L);
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            if (!push_json(L, json_object_iter_value(at), depth + 1))
                return false;
            lua_setfield(L, -2, json_object_iter_key(at));
        }
    } else if (json_is_array(value)) {
        lua_newtable(L);
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (!push_json(L, json_array_get(value, i), depth + 1))
                return false;
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
    } else if (json_is_string(value)) {
        lua_pushlstring(L, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        lua_pushinteger(L, json_integer_value(value));
    } else if (json_is_real(value)) {
        lua_pushnumber(L, json_real_value(value));
    } else if (json_is_boolean(value)) {
        lua_pushboolean(L, json_is_true(value));
    } else {
        lua_pushnil(L);
    }
    return true;
}

static int decode(lua_State *L) {
    size_t length = 0;
    const char *text = check_bytes(L, 1, "the text", &length);
    json_error_t error;
    errno = 0;
    json_t *value = scope_adopt(json_loadb(text, length, JSON_REJECT_DUPLICATES, &error), release_json);
    if (value && push_json(L, value, 0))
        return 1;
    /* After a failed allocation Jansson leaves the error blank, or blames the text. */
    if (!value && (error.text[0] == '\0' || errno == ENOMEM))
        raise_error(L, "out of memory");
    lua_settop(L, 1);
    lua_pushnil(L);
    if (value || json_error_code(&error) == json_error_stack_overflow)
        lua_pushfstring(L, "nested more than %d deep", MAX_DEPTH);
    else
        lua_pushfstring(L, "line %d, column %d: %s", error.line, error.column, error.text);
    return 2;
}

NATIVE_MODULE("sojourn.core.json", .prefix = "json.", .functions = BINDINGS(BIND(encode), BIND(decode)))
