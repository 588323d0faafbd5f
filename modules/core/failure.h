/* How a core says why it failed. It returns false or NULL and leaves one line here, as libc does with errno. */
#pragma once

#include <stdbool.h>

/* Records this thread's reason. */
void failure_record(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *failure_message(void);

/* `return fail(...)` for functions that return a status, `return fail_null(...)` for those that return a pointer. */
#define fail(...) (failure_record(__VA_ARGS__), false)
#define fail_null(...) (failure_record(__VA_ARGS__), NULL)
