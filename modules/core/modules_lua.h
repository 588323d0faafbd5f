/* The modules written in C: the name that `require` knows, and the function that opens it. */
#pragma once

#include <lua.h>

#define NATIVE_MODULES(X) \
    X("sojourn.system", open_system) \
    X("sojourn.core.files.native", open_files) \
    X("sojourn.core.json", open_json) \
    X("sojourn.tensor.native", open_tensor) \
    X("sojourn.random", open_random) \
    X("sojourn.nn.native", open_nn) \
    X("sojourn.optim.native", open_optim) \
    X("sojourn.linalg", open_linalg) \
    X("sojourn.csv.native", open_csv) \
    X("sojourn.rl.native", open_rl) \
    X("sojourn.envs.native", open_envs) \
    X("sojourn.envs.scripted.native", open_scripted) \
    X("sojourn.envs.cartpole.native", open_cartpole) \
    X("sojourn.envs.pendulum.native", open_pendulum) \
    X("sojourn.envs.queueing.native", open_queueing)

#define DECLARE_MODULE(name, open) int open(lua_State *L);
NATIVE_MODULES(DECLARE_MODULE)
#undef DECLARE_MODULE
