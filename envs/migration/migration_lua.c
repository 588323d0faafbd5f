/* sojourn.envs.migration.native */
#include "core/modules_lua.h"
#include "envs/batch_lua.h"
#include "envs/migration/planning.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static const ObjectType world_type = {"sojourn.migration.World", "a world of edge servers", world_free};

static World *check_world(lua_State *L) { return check_object(L, 1, "self", &world_type); }
static Tensor *check_keys(lua_State *L) { return check_tensor(L, 2, "the keys"); }
static Tensor *check_inputs(lua_State *L) { return check_tensor(L, 3, "the inputs"); }

/* A field of the settings as packed float64, or NULL if it is nil and may be. */
static Tensor *tensor_field(lua_State *L, const char *key, bool required) {
    int index = push_field(L, 1, key);
    Tensor *values = required || !lua_isnil(L, index) ? to_tensor(L, index, key, FLOAT64) : NULL;
    return values ? check_result(L, tensor_packed(values, FLOAT64)) : NULL;
}

static Range range_field(lua_State *L, const char *key) {
    const Tensor *ends = tensor_field(L, key, true);
    check_status(L, tensor_check_shape(ends, key, SHAPE(2)));
    return (Range){((const double *)ends->data)[0], ((const double *)ends->data)[1]};
}

static int new_world(lua_State *L) {
    luaL_checkstack(L, 32, NULL);
    World settings = {
        .cols = check_integer_field(L, 1, "cols", 1, MAX_SERVERS),
        .rows = check_integer_field(L, 1, "rows", 1, MAX_SERVERS),
        .slots = check_integer_field(L, 1, "slots", 1, MAX_SLOTS),
        .width = check_number_field(L, 1, "width"),
        .height = check_number_field(L, 1, "height"),
        .cpu = check_number_field(L, 1, "cpu"),
        .fibre = check_number_field(L, 1, "fibre"),
        .hop_delay = check_number_field(L, 1, "hop_delay"),
        .user_rate = check_number_field(L, 1, "user_rate"),
        .p_go = check_number_field(L, 1, "p_go"),
        .p_stop = check_number_field(L, 1, "p_stop"),
        .image_every_slot = lua_toboolean(L, push_field(L, 1, "image_every_slot")),
        .fully_observed = lua_toboolean(L, push_field(L, 1, "fully_observed")),
        .user = {range_field(L, "task_bits"), range_field(L, "density")},
        .background = {range_field(L, "background_task_bits"), range_field(L, "background_density")},
        .image_mb = range_field(L, "image_mb"),
        .move_coef = range_field(L, "move_coef"),
        .wireless_rates = tensor_field(L, "wireless_rates", true),
        .background_load = tensor_field(L, "background_load", true),
        .paths = tensor_field(L, "paths", false),
        .record = tensor_field(L, "record", false),
    };
    settings.servers = settings.cols * settings.rows;
    if (settings.servers > MAX_SERVERS)
        raise_error(L, "cols times rows must be at most %d", MAX_SERVERS);
    void **slot = push_owner(L, &world_type);
    *slot = check_result(L, world_new(&settings));
    return 1;
}

static int simulator(lua_State *L) { return push_simulator(L, &migration_env, 0, check_world(L)); }

static int shortest(lua_State *L) {
    Tensor *means = optional_tensor(L, 4, "the means", FLOAT64);
    return push_tensor(L, plan_shortest(check_world(L), check_keys(L), check_inputs(L), means));
}

static int thompson(lua_State *L) {
    return push_tensor(L, plan_thompson(check_world(L), check_keys(L), check_inputs(L)));
}
static int record(lua_State *L) {
    return push_tensor(L, record_episodes(check_world(L), check_keys(L), check_inputs(L)));
}

NATIVE_MODULE("sojourn.envs.migration.native", .needs = "sojourn.envs.native",
              .functions = BINDINGS({"world", new_world}),
              .types = {
                  {&world_type, .methods = BINDINGS(BIND(simulator), BIND(shortest), BIND(thompson), BIND(record))}})
