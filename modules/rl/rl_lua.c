/* sojourn.rl.native */
#include "core/modules_lua.h"
#include "rl/discounting.h"
#include "tensor/tensor_lua.h"

static int sums(lua_State *L) {
    Tensor *terms = to_tensor(L, 1, "the terms", FLOAT64);
    return push_tensor(L, discounted_sums(terms, to_tensor(L, 2, "the factors", FLOAT64)));
}

static int open_rl(lua_State *L) {
    static const luaL_Reg functions[] = {{"discounted_sums", sums}, {NULL, NULL}};
    require_tensor(L);
    return bind_module(L, "rl.", functions);
}

NATIVE_MODULE("sojourn.rl.native", open_rl)
