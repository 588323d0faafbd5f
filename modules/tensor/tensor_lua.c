/* sojourn.tensor.native: puts the tensor type together, with the switches of the tape and the kernels. */
#include "tensor/tensor_lua.h"

#include "core/memory.h"
#include "core/modules_lua.h"
#include "tensor/autograd.h"
#include "tensor/blas.h"

static int is_tensor(lua_State *L) { return push_boolean(L, test_tensor(L, 1) != NULL); }

static int is_grad_enabled(lua_State *L) { return push_boolean(L, autograd_enabled()); }

static int set_grad_enabled(lua_State *L) {
    bool before = autograd_enabled();
    autograd_enable(optional_boolean(L, 1, "the flag", true));
    return push_boolean(L, before);
}

static int kernels(lua_State *L) {
    const Kernels *sets[MAX_KERNEL_SETS];
    const char *names[MAX_KERNEL_SETS + 1] = {0};
    int count = kernels_supported(sets);
    for (int i = 0; i < count; i++)
        names[i] = sets[i]->name;
    if (!lua_isnoneornil(L, 1))
        kernels_choose(sets[check_choice(L, 1, "the set of kernels", names)]);
    lua_pushstring(L, kernels_float32()->name);
    lua_newtable(L);
    for (int i = 0; i < count; i++) {
        lua_pushstring(L, names[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 2;
}

static int count_blas_threads(lua_State *L) {
    check_status(L, blas_load());
    return push_integer(L, blas_threads());
}

static int allocated_bytes(lua_State *L) { return push_integer(L, memory_balance()); }

/* Upvalues: the methods, and the binding for every other key. Kept apart from it because each call passes here. */
static int find_method(lua_State *L) {
    lua_settop(L, 2);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(1)) != LUA_TNIL)
        return 1;
    lua_pop(L, 1);
    lua_pushvalue(L, lua_upvalueindex(2));
    lua_insert(L, 1);
    lua_call(L, 2, 1);
    return 1;
}

static int open_tensor(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"is_tensor", is_tensor},
        {"is_grad_enabled", is_grad_enabled},
        {"set_grad_enabled", set_grad_enabled},
        {"kernels", kernels},
        {"blas_threads", count_blas_threads},
        {"allocated_bytes", allocated_bytes},
        {NULL, NULL},
    };
    lua_gc(L, LUA_GCGEN, 0, 0); /* as lua5.4 itself does; see credit_collector */
    bind_module(L, "tensor.", functions);
    bind_functions(L, "tensor.", tensor_creation_functions);
    bind_functions(L, "tensor.", tensor_operation_functions);

    define_type(L, &tensor_type, "", tensor_access_methods, tensor_access_metamethods);
    bind_functions(L, "", tensor_operation_methods);
    lua_rawgetp(L, LUA_REGISTRYINDEX, &tensor_type);
    bind_functions(L, "", tensor_operation_metamethods);
    lua_pushvalue(L, -2);
    lua_getfield(L, -2, "__index");
    lua_pushcclosure(L, find_method, 2);
    lua_setfield(L, -2, "__index");

    lua_setfield(L, -3, "metatable");
    lua_setfield(L, -2, "methods");
    return 1;
}

NATIVE_MODULE("sojourn.tensor.native", open_tensor)
