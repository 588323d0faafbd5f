/* sojourn.rl.native */
#include <string.h>

#include "core/modules_lua.h"
#include "rl/discounting.h"
#include "rl/fused.h"
#include "tensor/operations.h"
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

/* Room for `steps` like this one, as a new entry of the table at 1. */
static Tensor *new_column(lua_State *L, int column, const Tensor *first, int64_t steps) {
    if (first->shape.rank == MAX_RANK)
        raise_error(L, "a step has too many dimensions");
    Shape shape = {.rank = first->shape.rank + 1, .size = {steps}};
    memcpy(shape.size + 1, first->shape.size, (size_t)first->shape.rank * sizeof *shape.size);
    Tensor *values = tensor_zeros(first->dtype, shape);
    push_tensor(L, values);
    lua_rawseti(L, 1, column);
    return values;
}

/* (columns, step, steps, ...) copies each tensor that follows to that step of its column, and passes over a nil. */
static int record(lua_State *L) {
    enum { BEFORE = 3 };
    check_list(L, 1, "the columns");
    const int64_t steps = check_integer(L, 3, "the steps", 1, MAX_ELEMENTS);
    const int64_t step = check_integer(L, 2, "the step", 1, steps) - 1;
    for (int column = 1, count = lua_gettop(L) - BEFORE; column <= count; column++) {
        if (lua_isnil(L, BEFORE + column))
            continue;
        Tensor *given = check_tensor(L, BEFORE + column, "a step");
        const bool is_new = lua_rawgeti(L, 1, column) == LUA_TNIL;
        Tensor *values = is_new ? new_column(L, column, given, steps) : check_tensor(L, -1, "a column");
        lua_pop(L, 1);
        given = check_result(L, tensor_packed(given, values->dtype));
        const int64_t size = tensor_count(given);
        if (tensor_count(values) != steps * size || !tensor_is_contiguous(values))
            raise_error(L, "step %d has the shape %s, unlike the first", (int)step + 1, SHAPE_TEXT(given->shape));
        memmove(offset_by(values->data, values->dtype, step * size), given->data,
                (size_t)(size * dtype_size(values->dtype)));
    }
    return 0;
}

static int open_rl(lua_State *L) {
    static const luaL_Reg functions[] = {{"discounted_sums", sums},
                                         {"normalize", normalize},
                                         {"clipped_loss", clipped_terms},
                                         BIND(record),
                                         {NULL, NULL}};
    require_tensor(L);
    return bind_module(L, "rl.", functions);
}

NATIVE_MODULE("sojourn.rl.native", open_rl)
