/* sojourn.optim.native: each function takes all the parameters in one call. */
#include "core/modules_lua.h"
#include "optim/update.h"
#include "tensor/tensor_lua.h"

static Tensor **check_moments(lua_State *L, const char *name, int expected) {
    int count = 0;
    Tensor **moments = check_tensors(L, push_field(L, 1, name), name, &count);
    if (count != expected)
        raise_error(L, "the optimizer has %d parameters but %d %s", expected, count, name);
    return moments;
}

/* (optimizer, settings) */
static int step(lua_State *L) {
    static const char *const rules[] = {"sgd", "rmsprop", "adam", NULL};
    lua_settop(L, 2);
    Optimized state = {.steps = check_tensor(L, push_field(L, 1, "steps"), "steps")};
    state.parameters = check_tensors(L, push_field(L, 1, "parameters"), "the parameters", &state.count);
    state.first = check_moments(L, "first_moments", state.count);
    state.second = check_moments(L, "second_moments", state.count);
    Settings settings = {
        .rule = (Rule)check_choice(L, push_field(L, 2, "rule"), "the rule", rules),
        .lr = check_number_field(L, 1, "lr"),
        .eps = check_number_field(L, 2, "eps"),
        .root_eps = check_number_field(L, 2, "root_eps"),
        .first_decay = check_number_field(L, 2, "first_decay"),
        .second_decay = check_number_field(L, 2, "second_decay"),
        .penalty = check_number_field(L, 2, "penalty"),
        .shrinkage = check_number_field(L, 2, "shrinkage"),
    };
    if (!(settings.lr >= 0 && settings.lr < 1e30))
        raise_error(L, "lr must be finite and not negative, got %g", settings.lr);
    check_status(L, update_parameters(&state, &settings));
    return 0;
}

static int zero_grad(lua_State *L) {
    int count = 0;
    Tensor **parameters = check_tensors(L, 1, "the parameters", &count);
    for (int i = 0; i < count; i++)
        tensor_assign(&parameters[i]->grad, NULL);
    return 0;
}

static int clip_grad_norm(lua_State *L) {
    int count = 0;
    Tensor **parameters = check_tensors(L, 1, "the parameters", &count);
    double limit = check_number(L, 2, "max_norm"), norm = 0;
    if (!(limit > 0))
        raise_argument(L, 2, "max_norm", "positive");
    check_status(L, clip_gradients(parameters, count, limit, &norm));
    return push_number(L, norm);
}

NATIVE_MODULE("sojourn.optim.native", .needs = "sojourn.tensor", .prefix = "",
              .functions = BINDINGS(BIND(step), BIND(zero_grad), BIND(clip_grad_norm)))
