/* sojourn.system: the process, its clocks, threads and interrupts. */
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/interrupt.h"
#include "core/modules_lua.h"
#include "core/pool.h"

static int wall_seconds(lua_State *L) { return push_number(L, clock_wall()); }

static double seconds_of(struct timeval time) { return (double)time.tv_sec + 1e-6 * (double)time.tv_usec; }

static int cpu_seconds(lua_State *L) {
    struct rusage children;
    getrusage(RUSAGE_CHILDREN, &children);
    const double of_children = seconds_of(children.ru_utime) + seconds_of(children.ru_stime);
    return push_number(L, clock_seconds(CLOCK_PROCESS_CPUTIME_ID) + of_children);
}

static int peak_bytes(lua_State *L) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return push_integer(L, usage.ru_maxrss * 1024);
}

static int process_id(lua_State *L) { return push_integer(L, getpid()); }

static int terminal_width(lua_State *L) {
    struct winsize size = {0};
    if (ioctl((int)check_integer(L, 1, "the descriptor", 0, 2), TIOCGWINSZ, &size) != 0)
        lua_pushnil(L);
    else
        lua_pushinteger(L, size.ws_col > 0 ? size.ws_col : 80);
    return 1;
}

static int available_cores(lua_State *L) { return push_integer(L, pool_available_cores()); }

static int threads(lua_State *L) {
    if (!lua_isnoneornil(L, 1))
        pool_set_threads((int)check_integer(L, 1, "threads", 1, POOL_MAX_THREADS));
    return push_integer(L, pool_threads());
}

static int received_signal(lua_State *L) {
    if (interrupt_received())
        lua_pushinteger(L, interrupt_received());
    else
        lua_pushnil(L);
    return 1;
}

static int settle_interrupt(lua_State *L) {
    (void)L;
    interrupt_delivered();
    return 0;
}

static int clear_interrupt(lua_State *L) {
    (void)L;
    interrupt_clear();
    return 0;
}

static int set_interrupt_grace(lua_State *L) {
    interrupt_set_grace((unsigned)check_integer(L, 1, "seconds", 0, 3600));
    return 0;
}

NATIVE_MODULE("sojourn.system",
              .functions = BINDINGS(BIND(wall_seconds), BIND(cpu_seconds), BIND(peak_bytes), BIND(process_id),
                                    BIND(terminal_width), BIND(available_cores), BIND(threads), BIND(received_signal),
                                    BIND(settle_interrupt), BIND(clear_interrupt), BIND(set_interrupt_grace)))
