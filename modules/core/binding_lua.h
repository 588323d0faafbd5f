/* What every binding shares: registration, argument checks, objects and errors.
 *
 * Errors name the function and are placed at the user's line. Use these checks, not lauxlib's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <lauxlib.h>
#include <lua.h>

/* A list of functions, and an entry of it for one that has the same name in Lua as in C. */
#define BINDINGS(...) ((const luaL_Reg[]){__VA_ARGS__, {NULL, NULL}})
#define BIND(function) \
    { #function, function }

/* Sets `functions` in the table on top of the stack. Each runs in its own scope (core/scope.h), and its errors
 * start with `prefix` and its name. */
void bind_functions(lua_State *L, const char *prefix, const luaL_Reg *functions);

/* How much memory the tensors of a Lua state have taken, by which its collector is driven. It starts as zeros. */
typedef struct {
    int64_t offset, after_step, lowest, allowance;
    int64_t last, leap; /* the balance after the last call, and the most that a recent call has added to it */
} Ledger;

/* Swaps this thread's ledger with another, before it runs another Lua state and again after. */
void exchange_ledger(Ledger *other);

/* Pushes a new table of `functions`, and returns 1. */
int bind_module(lua_State *L, const char *prefix, const luaL_Reg *functions);

/* Loads a module whose types a binding pushes. */
void require_module(lua_State *L, const char *name);

_Noreturn void raise_error(lua_State *L, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Raises the reason that a core recorded. */
_Noreturn void raise_failure(lua_State *L);

/* Raises "`name` must be `expected`, got ...". */
_Noreturn void raise_argument(lua_State *L, int index, const char *name, const char *expected);

static inline void check_status(lua_State *L, bool succeeded) {
    if (!succeeded)
        raise_failure(L);
}

/* The pointer that a core returned, in its own type. Raises the core's reason if it is NULL. */
#define check_result(L, result) ((__typeof__(result))check_pointer(L, result))
void *check_pointer(lua_State *L, const void *result) __attribute__((returns_nonnull));

/* Each pushes a binding's one result, and returns 1. */
int push_integer(lua_State *L, int64_t value);
int push_number(lua_State *L, double value);
int push_boolean(lua_State *L, bool value);
int push_string(lua_State *L, const char *value); /* nil for NULL */

/* Whether the source of a Lua function is one of Sojourn's files. */
bool is_own_source(const char *source);

/* Pushes "file:line: " of the innermost Lua code that is not Sojourn's own, or "". */
void push_user_position(lua_State *L);

/* Accepts floats with whole values, such as 1e6. */
int64_t check_integer(lua_State *L, int index, const char *name, int64_t low, int64_t high);
double check_number(lua_State *L, int index, const char *name);
double optional_number(lua_State *L, int index, const char *name, double fallback);
bool optional_boolean(lua_State *L, int index, const char *name, bool fallback);
const char *check_bytes(lua_State *L, int index, const char *name, size_t *length);

/* A string with no NUL inside. */
const char *check_string(lua_State *L, int index, const char *name);

/* The position of a string in `choices`, which ends with NULL. */
int check_choice(lua_State *L, int index, const char *name, const char *const choices[]);

/* The length of a list. */
int64_t check_list(lua_State *L, int index, const char *name);

/* Pushes `table[key]`, without metamethods, and returns its stack index. */
int push_field(lua_State *L, int table, const char *key);
int64_t check_integer_field(lua_State *L, int table, const char *key, int64_t low, int64_t high);
double check_number_field(lua_State *L, int table, const char *key);

/* A kind of userdata that owns one C object. */
typedef struct {
    const char *name;        /* "sojourn.Tensor" */
    const char *description; /* "a tensor" */
    void (*release)(void *object);
    bool can_close; /* with the method `close`, or as a `<close>` variable */
} ObjectType;

/* Registers the type and pushes its table of methods, which Lua code may extend. */
void define_type(lua_State *L, const ObjectType *type, const char *prefix, const luaL_Reg *methods,
                 const luaL_Reg *metamethods);

/* Pushes an empty owner and returns its slot. Fill it last: from then on the collector releases the object. */
void **push_owner(lua_State *L, const ObjectType *type);

/* The object at `index`; NULL, or an error, if it is something else or has been released. */
void *test_object(lua_State *L, int index, const ObjectType *type);
void *check_object(lua_State *L, int index, const char *name, const ObjectType *type);
