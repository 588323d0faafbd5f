/* Lua values to tensors and back: the helpers of tensor_lua.h. */
#include <inttypes.h>

#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

const ObjectType tensor_type = {"sojourn.Tensor", "a tensor", tensor_release};

void require_tensor(lua_State *L) { require_module(L, "sojourn.tensor"); }

void push_element(lua_State *L, const void *element, DType dtype) {
    if (dtype == BOOL)
        lua_pushboolean(L, *(const bool *)element);
    else if (dtype == INT64)
        lua_pushinteger(L, *(const int64_t *)element);
    else
        lua_pushnumber(L, element_get(element, dtype));
}

void check_element(lua_State *L, int index, const char *name, void *element, DType dtype) {
    if (lua_isboolean(L, index))
        element_set(element, dtype, lua_toboolean(L, index));
    else if (dtype == INT64)
        *(int64_t *)element = check_integer(L, index, name, INT64_MIN, INT64_MAX);
    else
        element_set(element, dtype, check_number(L, index, name));
}

/* The shape that a nested list has, going by its first elements. */
static Shape nested_shape(lua_State *L, int index, const char *name) {
    Shape shape = {0};
    int top = lua_gettop(L);
    lua_pushvalue(L, index);
    while (lua_istable(L, -1)) {
        if (shape.rank == MAX_RANK)
            raise_error(L, "%s: a tensor has at most %d dimensions", name, MAX_RANK);
        shape.size[shape.rank++] = (int64_t)lua_rawlen(L, -1);
        lua_pushnil(L);
        if (shape.size[shape.rank - 1] == 0 && lua_next(L, -2))
            raise_error(L, "%s must be a list, got a table with other keys", name);
        lua_settop(L, top + shape.rank);
        lua_rawgeti(L, -1, 1);
    }
    lua_settop(L, top);
    return shape;
}

/* Reads the value on top of the stack into the part of `tensor` at `element`. */
static void read_nested(lua_State *L, const char *name, const Tensor *tensor, int dimension, void *element) {
    if (dimension == tensor->shape.rank) {
        check_element(L, -1, name, element, tensor->dtype);
        return;
    }
    int64_t size = tensor->shape.size[dimension];
    if (!lua_istable(L, -1) || (int64_t)lua_rawlen(L, -1) != size)
        raise_error(L, "%s is ragged: expected lists of %" PRId64 " at depth %d, got %s", name, size, dimension + 1,
                    lua_istable(L, -1) ? lua_pushfstring(L, "one of %I", (lua_Integer)lua_rawlen(L, -1))
                                       : lua_pushfstring(L, "a %s", luaL_typename(L, -1)));
    for (int64_t i = 0; i < size; i++) {
        lua_rawgeti(L, -1, i + 1);
        read_nested(L, name, tensor, dimension + 1, offset_by(element, tensor->dtype, i * tensor->stride[dimension]));
        lua_pop(L, 1);
    }
}

Tensor *to_tensor(lua_State *L, int index, const char *name, DType dtype) {
    int type = lua_type(L, index);
    if (type == LUA_TUSERDATA)
        return check_tensor(L, index, name);
    if (type != LUA_TTABLE && type != LUA_TNUMBER && type != LUA_TBOOLEAN)
        raise_argument(L, index, name, "a tensor, a number or a list");
    index = lua_absindex(L, index);
    if (!lua_checkstack(L, 2 * MAX_RANK))
        raise_error(L, "stack overflow");
    Tensor *tensor = check_result(L, tensor_empty(dtype, nested_shape(L, index, name)));
    lua_pushvalue(L, index);
    read_nested(L, name, tensor, 0, tensor->data);
    lua_pop(L, 1);
    return tensor;
}

Tensor *optional_tensor(lua_State *L, int index, const char *name, DType dtype) {
    return lua_isnoneornil(L, index) ? NULL : to_tensor(L, index, name, dtype);
}

Tensor **check_tensors(lua_State *L, int index, const char *name, int *count) {
    *count = (int)check_list(L, index, name);
    Tensor **tensors = check_result(L, scope_allocate(*count, sizeof(Tensor *)));
    for (int i = 0; i < *count; i++) {
        lua_rawgeti(L, index, i + 1);
        int item = lua_gettop(L);
        if (!test_tensor(L, item))
            raise_argument(L, item, lua_pushfstring(L, "item %d of %s", i + 1, name), "a tensor");
        tensors[i] = test_tensor(L, item);
        lua_pop(L, 1);
    }
    return tensors;
}

int push_tensor(lua_State *L, Tensor *tensor) {
    check_status(L, tensor != NULL);
    void **slot = push_owner(L, &tensor_type);
    *slot = tensor_keep(tensor);
    return 1;
}

int push_tensors(lua_State *L, Tensor *const tensors[], int count) {
    for (int i = 0; i < count; i++)
        push_tensor(L, tensors[i]);
    return count;
}

void set_tensor_field(lua_State *L, const char *key, Tensor *tensor) {
    push_tensor(L, tensor);
    lua_setfield(L, -2, key);
}

Shape check_shape(lua_State *L, int index) {
    if (lua_type(L, index) == LUA_TNUMBER)
        return SHAPE(check_integer(L, index, "a size", INT64_MIN, INT64_MAX));
    int64_t rank = check_list(L, index, "the shape");
    if (rank > MAX_RANK)
        raise_error(L, "a tensor has at most %d dimensions, got %" PRId64, MAX_RANK, rank);
    Shape shape = {.rank = (int)rank};
    for (int i = 0; i < shape.rank; i++) {
        lua_rawgeti(L, index, i + 1);
        shape.size[i] = check_integer(L, -1, "a size", INT64_MIN, INT64_MAX);
        lua_pop(L, 1);
    }
    return shape;
}

DType optional_dtype(lua_State *L, int index, DType fallback) {
    return lua_isnoneornil(L, index) ? fallback : (DType)check_choice(L, index, "the dtype", dtype_names);
}

int check_dimension(lua_State *L, int index, int rank) {
    int64_t dimension = check_integer(L, index, "the dimension", INT64_MIN, INT64_MAX);
    if (rank == 0)
        raise_error(L, "a single number has no dimension %" PRId64, dimension);
    if (dimension == 0 || dimension > rank || dimension < -rank)
        raise_error(L, "the dimension must be from 1 to %d, or from -1 to -%d, got %" PRId64, rank, rank, dimension);
    return (int)(dimension < 0 ? rank + dimension : dimension - 1);
}

void check_writable(lua_State *L, Tensor *target, Tensor *source) {
    if (autograd_tracks(&target, 1))
        raise_error(L, "cannot write into a tensor that requires a gradient, except inside tensor.no_grad");
    if (autograd_tracks(&source, 1))
        raise_error(L, "writing in place would lose the source's gradient; detach() it, or use cat or stack");
}
