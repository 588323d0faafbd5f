/* Where envs in C come from: a shared library, or this program. */
#pragma once

#include "envs/sojourn_env.h"

/* Copies the env that a file exports, and checks its declaration. The file stays loaded until the process ends. */
bool library_open(const char *path, SojournEnv *env);

typedef struct BuiltIn {
    const SojournEnv *env;
    const struct BuiltIn *next;
} BuiltIn;

void library_enlist(BuiltIn *entry);

/* The same for a built-in env, by its name. */
bool library_find(const char *name, SojournEnv *env);

/* What a built-in env writes in place of SOJOURN_EXPORT. */
#define BUILT_IN_ENV(env) \
    __attribute__((constructor)) static void enlist(void) { \
        static BuiltIn entry = {&(env)}; \
        library_enlist(&entry); \
    }

/* The entries of one of an env's lists that come before the first without a name. */
int count_named(const void *entries, size_t list_size, size_t entry_size);
#define COUNT_NAMED(list) count_named(list, sizeof(list), sizeof *(list))
