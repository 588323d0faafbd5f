#include "core/binding_lua.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/failure.h"
#include "core/interrupt.h"
#include "core/memory.h"
#include "core/modules_lua.h"
#include "core/scope.h"

enum { UPVALUE_BINDING = 1, UPVALUE_NAME };

const NativeModule *native_modules;

static _Thread_local Ledger ledger;

/* Lua sees a tensor as a few bytes, so it would let thousands of dead ones pile up. Most die young: a step of the
 * generational collector frees those cheaply. A full collection follows once the rest has
 * grown by half, and by enough to pay for walking Lua's heap. A tensor that is in use over two steps counts as old, so
 * the steps are at least a few of the largest recent allocations apart. */
static void credit_collector(lua_State *L) {
    enum { YOUNG_GROWTH = 3 << 20, MIN_GROWTH = 4 << 20, LEAPS = 3, LONGEST_LEAP = 4 << 20 };
    const int64_t balance = memory_balance() - ledger.offset;
    ledger.leap = larger(ledger.leap, smaller(balance - ledger.last, LONGEST_LEAP));
    ledger.last = balance;
    ledger.after_step = smaller(ledger.after_step, balance);
    const int64_t slack = larger(0, LEAPS * ledger.leap - YOUNG_GROWTH);
    if (balance - ledger.after_step < larger(YOUNG_GROWTH + slack, ledger.allowance / 16) ||
        lua_gc(L, LUA_GCISRUNNING) != 1)
        return;
    ledger.lowest = smaller(ledger.lowest, ledger.after_step);
    lua_gc(L, LUA_GCSTEP, 0);
    if (memory_balance() - ledger.offset - ledger.lowest >= larger(MIN_GROWTH, ledger.allowance) + 2 * slack) {
        lua_gc(L, LUA_GCCOLLECT);
        ledger.lowest = memory_balance() - ledger.offset;
        ledger.allowance = ledger.lowest / 2 + 1024 * (int64_t)lua_gc(L, LUA_GCCOUNT);
    }
    ledger.last = ledger.after_step = memory_balance() - ledger.offset;
    ledger.leap -= ledger.leap / 4;
}

void exchange_ledger(Ledger *other) {
    const Ledger own = ledger;
    ledger = *other;
    *other = own;
    /* While a ledger is put away, its offset holds its balance. */
    ledger.offset = memory_balance() - ledger.offset;
    other->offset = memory_balance() - other->offset;
}

static int call_binding(lua_State *L) {
    const luaL_Reg *binding = lua_touserdata(L, lua_upvalueindex(UPVALUE_BINDING));
    size_t mark = scope_open(__builtin_frame_address(0));
    int results = binding->func(L);
    scope_release(mark);
    credit_collector(L);
    return results;
}

void bind_functions(lua_State *L, const char *prefix, const luaL_Reg *functions) {
    for (; functions && functions->name; functions++) {
        bool metamethod = strncmp(functions->name, "__", 2) == 0;
        lua_pushlightuserdata(L, (void *)functions);
        if (prefix)
            lua_pushfstring(L, "%s%s: ", prefix, functions->name + (metamethod ? 2 : 0));
        else
            lua_pushliteral(L, "");
        lua_pushcclosure(L, call_binding, 2);
        lua_setfield(L, -2, functions->name);
    }
}

int bind_module(lua_State *L, const char *prefix, const luaL_Reg *functions) {
    lua_newtable(L);
    bind_functions(L, prefix, functions);
    return 1;
}

void require_module(lua_State *L, const char *name) {
    lua_getglobal(L, "require");
    lua_pushstring(L, name);
    lua_call(L, 1, 0);
}

int push_integer(lua_State *L, int64_t value) {
    lua_pushinteger(L, value);
    return 1;
}

int push_number(lua_State *L, double value) {
    lua_pushnumber(L, value);
    return 1;
}

int push_boolean(lua_State *L, bool value) {
    lua_pushboolean(L, value);
    return 1;
}

int push_string(lua_State *L, const char *value) {
    lua_pushstring(L, value);
    return 1;
}

bool is_own_source(const char *source) { return strncmp(source, "=sojourn/", strlen("=sojourn/")) == 0; }

void push_user_position(lua_State *L) {
    lua_Debug frame;
    for (int level = 1; lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "Sl", &frame);
        if (frame.currentline > 0 && !is_own_source(frame.source)) {
            /* short_src cuts long paths */
            lua_pushfstring(L, "%s:%d: ", frame.source[0] == '@' ? frame.source + 1 : frame.short_src,
                            frame.currentline);
            return;
        }
    }
    lua_pushliteral(L, "");
}

void raise_error(lua_State *L, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    lua_checkstack(L, 4);
    const char *name = lua_tostring(L, lua_upvalueindex(UPVALUE_NAME));
    push_user_position(L);
    lua_pushfstring(L, "%s%s", name ? name : "", message);
    lua_concat(L, 2);
    lua_error(L);
    abort(); /* lua_error does not return, but is not declared so */
}

void raise_failure(lua_State *L) {
    if (interrupt_pending()) {
        interrupt_delivered();
        lua_pushliteral(L, "interrupted");
        lua_error(L);
    }
    raise_error(L, "%s", failure_message());
}

void *check_pointer(lua_State *L, const void *result) {
    check_status(L, result != NULL);
    return (void *)result;
}

void raise_argument(lua_State *L, int index, const char *name, const char *expected) {
    index = lua_absindex(L, index);
    int type = lua_type(L, index);
    lua_checkstack(L, 4);
    if (type == LUA_TNUMBER || type == LUA_TBOOLEAN || type == LUA_TNIL)
        raise_error(L, "%s must be %s, got %s", name, expected, luaL_tolstring(L, index, NULL));
    if (type == LUA_TSTRING)
        raise_error(L, "%s must be %s, got \"%.60s\"", name, expected, lua_tostring(L, index));
    if (type == LUA_TNONE)
        raise_error(L, "%s must be %s, got nothing", name, expected);
    bool named = luaL_getmetafield(L, index, "__name") == LUA_TSTRING;
    raise_error(L, "%s must be %s, got a %s", name, expected, named ? lua_tostring(L, -1) : lua_typename(L, type));
}

int64_t check_integer(lua_State *L, int index, const char *name, int64_t low, int64_t high) {
    int whole = 0;
    int64_t value = lua_type(L, index) == LUA_TNUMBER ? lua_tointegerx(L, index, &whole) : 0;
    if (whole && value >= low && value <= high)
        return value;
    char expected[96] = "an integer";
    if (high < INT64_MAX)
        snprintf(expected, sizeof expected, "an integer from %" PRId64 " to %" PRId64, low, high);
    else if (low > INT64_MIN)
        snprintf(expected, sizeof expected, "an integer of at least %" PRId64, low);
    raise_argument(L, index, name, expected);
}

double check_number(lua_State *L, int index, const char *name) {
    if (lua_type(L, index) != LUA_TNUMBER)
        raise_argument(L, index, name, "a number");
    return lua_tonumber(L, index);
}

double optional_number(lua_State *L, int index, const char *name, double fallback) {
    return lua_isnoneornil(L, index) ? fallback : check_number(L, index, name);
}

bool optional_boolean(lua_State *L, int index, const char *name, bool fallback) {
    if (lua_isnoneornil(L, index))
        return fallback;
    if (!lua_isboolean(L, index))
        raise_argument(L, index, name, "true or false");
    return lua_toboolean(L, index);
}

const char *check_bytes(lua_State *L, int index, const char *name, size_t *length) {
    if (lua_type(L, index) != LUA_TSTRING)
        raise_argument(L, index, name, "a string");
    return lua_tolstring(L, index, length);
}

const char *check_string(lua_State *L, int index, const char *name) {
    size_t length = 0;
    const char *text = check_bytes(L, index, name, &length);
    if (strlen(text) != length)
        raise_error(L, "%s must not contain a NUL byte", name);
    return text;
}

int check_choice(lua_State *L, int index, const char *name, const char *const choices[]) {
    const char *text = lua_type(L, index) == LUA_TSTRING ? lua_tostring(L, index) : "";
    for (int i = 0; choices[i]; i++)
        if (strcmp(text, choices[i]) == 0)
            return i;
    char expected[512] = "one of";
    for (int i = 0; choices[i]; i++) {
        size_t used = strlen(expected);
        snprintf(expected + used, sizeof expected - used, "%s %s", i ? "," : "", choices[i]);
    }
    raise_argument(L, index, name, expected);
}

int64_t check_list(lua_State *L, int index, const char *name) {
    if (!lua_istable(L, index))
        raise_argument(L, index, name, "a list");
    return (int64_t)lua_rawlen(L, index);
}

int push_field(lua_State *L, int table, const char *key) {
    if (!lua_istable(L, table))
        raise_argument(L, table, "the options", "a table");
    table = lua_absindex(L, table);
    if (!lua_checkstack(L, LUA_MINSTACK))
        raise_error(L, "stack overflow");
    lua_pushstring(L, key);
    lua_rawget(L, table);
    return lua_gettop(L);
}

int64_t check_integer_field(lua_State *L, int table, const char *key, int64_t low, int64_t high) {
    int64_t value = check_integer(L, push_field(L, table, key), key, low, high);
    lua_pop(L, 1);
    return value;
}

double check_number_field(lua_State *L, int table, const char *key) {
    double value = check_number(L, push_field(L, table, key), key);
    lua_pop(L, 1);
    return value;
}

typedef struct {
    const ObjectType *type;
    void *object;
} Owner;

static Owner *test_owner(lua_State *L, int index, const ObjectType *type) {
    if (lua_type(L, index) != LUA_TUSERDATA || lua_rawlen(L, index) != sizeof(Owner))
        return NULL;
    Owner *owner = lua_touserdata(L, index);
    return owner->type == type ? owner : NULL;
}

static int release_owner(lua_State *L) {
    Owner *owner = test_owner(L, 1, lua_touserdata(L, lua_upvalueindex(1)));
    if (owner && owner->object) {
        owner->type->release(owner->object);
        owner->object = NULL;
    }
    return 0;
}

void define_type(lua_State *L, const ObjectType *type, const char *prefix, const luaL_Reg *methods,
                 const luaL_Reg *metamethods) {
    bind_module(L, prefix, methods);
    lua_newtable(L);
    lua_pushstring(L, type->name);
    lua_setfield(L, -2, "__name");
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "__index");
    lua_pushlightuserdata(L, (void *)type);
    lua_pushcclosure(L, release_owner, 1);
    if (type->can_close) {
        lua_pushvalue(L, -1);
        lua_setfield(L, -3, "__close");
        lua_pushvalue(L, -1);
        lua_setfield(L, -4, "close");
    }
    lua_setfield(L, -2, "__gc");
    bind_functions(L, prefix, metamethods);
    lua_rawsetp(L, LUA_REGISTRYINDEX, type);
}

void **push_owner(lua_State *L, const ObjectType *type) {
    Owner *owner = lua_newuserdatauv(L, sizeof *owner, 0);
    *owner = (Owner){type, NULL};
    lua_rawgetp(L, LUA_REGISTRYINDEX, type);
    lua_setmetatable(L, -2);
    return &owner->object;
}

void *test_object(lua_State *L, int index, const ObjectType *type) {
    Owner *owner = test_owner(L, index, type);
    return owner ? owner->object : NULL;
}

void *check_object(lua_State *L, int index, const char *name, const ObjectType *type) {
    Owner *owner = test_owner(L, index, type);
    if (!owner)
        raise_argument(L, index, name, type->description);
    if (!owner->object)
        raise_error(L, "%s has been closed", name);
    return owner->object;
}
