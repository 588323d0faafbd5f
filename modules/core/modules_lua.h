/* The modules written in C. A binding ends with `NATIVE_MODULE("sojourn.name", open)`, and `require` then knows it. */
#pragma once

#include <lua.h>

typedef struct NativeModule {
    const char *name;
    lua_CFunction open;
    const struct NativeModule *next;
} NativeModule;

/* Filled before `main`, or as the library is loaded. */
extern const NativeModule *native_modules;

#define NATIVE_MODULE(name, open) \
    __attribute__((constructor)) static void enlist_##open(void) { \
        static NativeModule module = {name, open}; \
        module.next = native_modules; \
        native_modules = &module; \
    }
