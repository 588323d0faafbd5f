/* sojourn.stats.native: what Lua's math library lacks. */
#include <math.h>

#include "core/modules_lua.h"

static int log_gamma(lua_State *L) {
    int sign = 0; /* plain lgamma writes it to a global, which workers would race on */
    return push_number(L, lgamma_r(check_number(L, 1, "x"), &sign));
}

NATIVE_MODULE("sojourn.stats.native", .prefix = "stats.", .functions = BINDINGS(BIND(log_gamma)))
