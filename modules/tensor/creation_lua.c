/* Functions that make tensors from nothing, lists or bytes. */
#include <inttypes.h>
#include <math.h>

#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static bool starts_with_boolean(lua_State *L, int index) {
    lua_pushvalue(L, index);
    for (int depth = 0; depth < MAX_RANK && lua_istable(L, -1); depth++) {
        lua_rawgeti(L, -1, 1);
        lua_remove(L, -2);
    }
    bool boolean = lua_isboolean(L, -1);
    lua_pop(L, 1);
    return boolean;
}

static int new_tensor(lua_State *L) {
    lua_settop(L, 2);
    Tensor *given = test_tensor(L, 1);
    DType dtype = optional_dtype(L, 2, given ? given->dtype : starts_with_boolean(L, 1) ? BOOL : FLOAT32);
    if (given)
        return push_tensor(L, tensor_clone(tensor_to(tensor_detach(given), dtype)));
    return push_tensor(L, to_tensor(L, 1, "the data", dtype));
}

static DType dtype_after_shape(lua_State *L) {
    if (lua_type(L, 2) == LUA_TNUMBER)
        raise_error(L, "the shape must be one list, such as {2, 3}");
    return optional_dtype(L, 2, FLOAT32);
}

static int zeros(lua_State *L) { return push_tensor(L, tensor_zeros(dtype_after_shape(L), check_shape(L, 1))); }

static int ones(lua_State *L) { return push_tensor(L, tensor_full(dtype_after_shape(L), check_shape(L, 1), 1)); }

static int full(lua_State *L) {
    DType dtype = optional_dtype(L, 3, lua_isboolean(L, 2) ? BOOL : FLOAT32);
    Tensor *tensor = check_result(L, tensor_empty(dtype, check_shape(L, 1)));
    check_status(L, tensor_copy(tensor, to_tensor(L, 2, "the value", tensor->dtype)));
    return push_tensor(L, tensor);
}

static int range(lua_State *L) {
    double first = check_number(L, 1, "the first value"), last = check_number(L, 2, "the last value");
    double step = optional_number(L, 3, "the step", 1);
    double count = fmax(0, floor((last - first) / step + 1e-9) + 1);
    if (step == 0 || !isfinite(last - first) || !isfinite(step) || count > (double)MAX_ELEMENTS)
        raise_error(L, "cannot count from %g to %g in steps of %g: a tensor holds at most 2^31 elements", first, last,
                    step);
    DType dtype = optional_dtype(L, 4, first == floor(first) && step == floor(step) ? INT64 : FLOAT32);
    Tensor *tensor = check_result(L, tensor_empty(dtype, SHAPE((int64_t)count)));
    for (int64_t i = 0; i < (int64_t)count; i++)
        element_set(offset_by(tensor->data, dtype, i), dtype, first + (double)i * step);
    return push_tensor(L, tensor);
}

static int frombytes(lua_State *L) {
    size_t length = 0;
    const char *bytes = check_bytes(L, 1, "the bytes", &length);
    Shape shape = check_shape(L, 2);
    DType dtype = optional_dtype(L, 3, FLOAT32);
    check_status(L, shape_check(&shape));
    int64_t expected = shape_count(&shape) * dtype_size(dtype);
    if ((int64_t)length != expected)
        raise_error(L, "%s of shape %s takes %" PRId64 " bytes, got %zu", dtype_names[dtype], SHAPE_TEXT(shape),
                    expected, length);
    Tensor *tensor = check_result(L, tensor_from(dtype, shape, bytes));
    for (size_t i = 0; dtype == BOOL && i < length; i++)
        ((bool *)tensor->data)[i] = bytes[i] != 0;
    return push_tensor(L, tensor);
}

const luaL_Reg tensor_creation_functions[] = {
    {"new", new_tensor}, {"zeros", zeros},         {"ones", ones}, {"full", full},
    {"range", range},    {"frombytes", frombytes}, {NULL, NULL},
};
