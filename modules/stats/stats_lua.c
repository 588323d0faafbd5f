/* sojourn.stats.native: what Lua's math library lacks. */
#include <math.h>

#include "core/binding_lua.h"
#include "core/modules_lua.h"

static int log_gamma(lua_State *L) {
    int sign = 0; /* plain lgamma writes it to a global, which workers would race on */
    return push_number(L, lgamma_r(check_number(L, 1, "x"), &sign));
}

static int open_stats(lua_State *L) {
    static const luaL_Reg functions[] = {{"log_gamma", log_gamma}, {NULL, NULL}};
    return bind_module(L, "stats.", functions);
}

NATIVE_MODULE("sojourn.stats.native", open_stats)
