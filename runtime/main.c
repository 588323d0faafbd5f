/* The host: opens Lua and the modules, then hands the command line to sojourn.cli. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <lauxlib.h>

#include "core/scope.h"
#include "core/standard_lua.h"
#include "registry.h"
#include "signals.h"

/* Training frees and takes the same megabytes many times a second. Returning them to the kernel each time would
 * cost a page fault for every 4 KiB. */
static void keep_freed_memory(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
#endif
}

static int run_command_line(lua_State *L) {
    char **arguments = lua_touserdata(L, 1);
    standard_open(L);
    luaL_requiref(L, "sojourn", luaopen_sojourn, false);
    signals_install(L);

    lua_getglobal(L, "require");
    lua_pushliteral(L, "sojourn.cli");
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "main");
    lua_newtable(L);
    for (int i = 0; arguments[i]; i++) {
        lua_pushstring(L, arguments[i]);
        lua_rawseti(L, -2, i);
    }
    lua_call(L, 1, 1);
    return 1;
}

int main(int count, char **arguments) {
    (void)count;
    keep_freed_memory();
    lua_State *L = luaL_newstate();
    if (!L) {
        fputs("sojourn: out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    lua_pushcfunction(L, run_command_line);
    lua_pushlightuserdata(L, arguments);
    int status = EXIT_FAILURE;
    if (lua_pcall(L, 1, 1, 0) == LUA_OK)
        status = (int)lua_tointeger(L, -1);
    else
        fprintf(stderr, "sojourn: %s\n", lua_isstring(L, -1) ? lua_tostring(L, -1) : "unknown error");

    /* The handlers must not touch a state that is being closed. */
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    signal(SIGALRM, SIG_IGN);
    lua_close(L);
    scope_finish();
    return status;
}
