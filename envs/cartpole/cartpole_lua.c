/* sojourn.envs.cartpole.native */
#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "envs/cartpole/simulator.h"

static int simulator(lua_State *L) { return push_simulator(L, cartpole_simulator()); }

static int open_cartpole(lua_State *L) {
    static const luaL_Reg functions[] = {{"simulator", simulator}, {NULL, NULL}};
    require_envs(L);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.envs.cartpole.native", open_cartpole)
