/* The modules written in C. A binding ends with `NATIVE_MODULE("sojourn.name", ...)`, and `require` then knows it. */
#pragma once

#include "core/binding_lua.h"

typedef struct NativeModule {
    const char *name;
    lua_CFunction open; /* for a module that is more than the members below can say; it takes their place */
    const char *needs;  /* a module whose types this one pushes */
    const char *prefix; /* as for `bind_functions` */
    const luaL_Reg *functions;
    struct {
        const ObjectType *type;
        const char *prefix;
        const luaL_Reg *methods, *metamethods;
    } types[2];
    const struct NativeModule *next;
} NativeModule;

/* Filled before `main`, or as the library is loaded. */
extern const NativeModule *native_modules;

#define NATIVE_MODULE(...) \
    static NativeModule native_module = {__VA_ARGS__}; \
    __attribute__((constructor)) static void enlist_module(void) { \
        native_module.next = native_modules; \
        native_modules = &native_module; \
    }
