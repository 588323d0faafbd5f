/* Clocks, in seconds. */
#pragma once

#include <time.h>

static inline double clock_seconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Since an arbitrary moment; never goes back. */
static inline double clock_wall(void) { return clock_seconds(CLOCK_MONOTONIC); }
