/* sojourn.envs.spectrum.native */
#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "envs/spectrum/simulator.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static int simulator(lua_State *L) {
    static const char *const modes[] = {"ack", "sense", NULL};
    static const char *const rewards[] = {"sum", "competitive", "fair", NULL};
    SpectrumSettings settings = {0};
    settings.max_users = check_integer_field(L, 1, "max_users", 1, SPECTRUM_MAX_USERS);
    settings.min_users = check_integer_field(L, 1, "min_users", 1, settings.max_users);
    settings.channels = check_integer_field(L, 1, "channels", 1, SPECTRUM_MAX_CHANNELS);
    settings.sensing = check_choice(L, push_field(L, 1, "mode"), "mode", modes) == 1;
    settings.reward = (SpectrumReward)check_choice(L, push_field(L, 1, "reward"), "reward", rewards);
    settings.collision_penalty = check_number_field(L, 1, "collision_penalty");
    settings.collision_cost = check_number_field(L, 1, "collision_cost");
    Tensor *capacities = to_tensor(L, push_field(L, 1, "capacities"), "capacities", FLOAT64);
    check_status(L, tensor_check_shape(capacities, "capacities", SHAPE(settings.channels)));
    capacities = check_result(L, tensor_packed(capacities, FLOAT64));
    return push_simulator(L, spectrum_simulator(settings, capacities->data));
}

static int open_spectrum(lua_State *L) {
    static const luaL_Reg functions[] = {{"simulator", simulator}, {NULL, NULL}};
    require_envs(L);
    return bind_module(L, NULL, functions);
}

NATIVE_MODULE("sojourn.envs.spectrum.native", open_spectrum)
