/* sojourn.linalg */
#include "core/modules_lua.h"
#include "linalg/linalg.h"
#include "tensor/tensor_lua.h"

static Tensor *check_matrix(lua_State *L) { return to_tensor(L, 1, "the matrix", FLOAT64); }

static int push_decomposition(lua_State *L, bool (*decompose)(Tensor *, Tensor *[]), int count) {
    Tensor *results[3] = {0};
    check_status(L, decompose(check_matrix(L), results));
    return push_tensors(L, results, count);
}

static int eigh(lua_State *L) { return push_decomposition(L, linalg_eigh, 2); }
static int svd(lua_State *L) { return push_decomposition(L, linalg_svd, 3); }

static int solve(lua_State *L) {
    Tensor *matrix = check_matrix(L);
    return push_tensor(L, linalg_solve(matrix, to_tensor(L, 2, "the right side", FLOAT64)));
}

NATIVE_MODULE("sojourn.linalg", .needs = "sojourn.tensor", .prefix = "linalg.",
              .functions = BINDINGS(BIND(eigh), BIND(svd), BIND(solve)))
