/* sojourn.rl.native */
#include "core/modules_lua.h"
#include "rl/discounting.h"
#include "rl/fused.h"
#include "tensor/tensor_lua.h"

static int sums(lua_State *L) {
    Tensor *terms = to_tensor(L, 1, "the terms", FLOAT64);
    return push_tensor(L, discounted_sums(terms, to_tensor(L, 2, "the factors", FLOAT64)));
}

static int normalize(lua_State *L) {
    Tensor *input = to_tensor(L, 1, "the input", FLOAT32), *shift = check_tensor(L, 2, "the shift");
    return push_tensor(L, fused_normalize(input, shift, check_tensor(L, 3, "the scale"), check_number(L, 4, "clip")));
}

static int clipped_terms(lua_State *L) {
    Tensor *ratios = to_tensor(L, 1, "the ratios", FLOAT32), *advantages = to_tensor(L, 2, "the advantages", FLOAT64);
    return push_tensor(L, fused_clipped_terms(ratios, advantages, check_number(L, 3, "clip")));
}

static int open_rl(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"discounted_sums", sums}, {"normalize", normalize}, {"clipped_loss", clipped_terms}, {NULL, NULL}};
    require_tensor(L);
    return bind_module(L, "rl.", functions);
}

NATIVE_MODULE("sojourn.rl.native", open_rl)
