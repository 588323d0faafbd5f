/* Tensors across the boundary with Lua, for the bindings of every module. */
#pragma once

#include "core/binding_lua.h"
#include "tensor/tensor.h"

extern const ObjectType tensor_type;

/* Loads the tensor module, which a binding that pushes tensors needs. */
void require_tensor(lua_State *L);

static inline Tensor *test_tensor(lua_State *L, int index) { return test_object(L, index, &tensor_type); }
static inline Tensor *check_tensor(lua_State *L, int index, const char *name) {
    return check_object(L, index, name, &tensor_type);
}

/* A tensor as it is, or a number, boolean or nested list as a new tensor of `dtype`. */
Tensor *to_tensor(lua_State *L, int index, const char *name, DType dtype);

/* The same, or NULL for nil. */
Tensor *optional_tensor(lua_State *L, int index, const char *name, DType dtype);

/* The tensors of a list, in the scope's memory. */
Tensor **check_tensors(lua_State *L, int index, const char *name, int *count);

/* Pushes a core's result, or raises its reason. Returns 1. */
int push_tensor(lua_State *L, Tensor *tensor);
/* Returns `count`. */
int push_tensors(lua_State *L, Tensor *const tensors[], int count);
void set_tensor_field(lua_State *L, const char *key, Tensor *tensor);

/* A list of sizes, or one size. */
Shape check_shape(lua_State *L, int index);
DType optional_dtype(lua_State *L, int index, DType fallback);

/* A dimension from 1 to `rank`, or counted from the end if negative. The result counts from 0. */
int check_dimension(lua_State *L, int index, int rank);

void push_element(lua_State *L, const void *element, DType dtype);
void check_element(lua_State *L, int index, const char *name, void *element, DType dtype);

/* Refuses a write that the tape would miss. */
void check_writable(lua_State *L, Tensor *target, Tensor *source);

/* The parts of the tensor module itself. */
extern const luaL_Reg tensor_access_methods[], tensor_access_metamethods[];
extern const luaL_Reg tensor_operation_methods[], tensor_operation_metamethods[], tensor_operation_functions[];
extern const luaL_Reg tensor_creation_functions[];
