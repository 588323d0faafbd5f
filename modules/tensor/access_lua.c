/* A tensor's properties and elements: reading them, and writing them in place. */
#include <string.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/iterate.h"
#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

enum { MAX_LISTED = 1 << 28 }; /* Lua takes 16 bytes for each */

static Tensor *check_self(lua_State *L) { return check_tensor(L, 1, "self"); }

static int return_self(lua_State *L) {
    lua_settop(L, 1);
    return 1;
}

static int push_shape(lua_State *L, const Shape *shape) {
    lua_createtable(L, shape->rank, 0);
    for (int i = 0; i < shape->rank; i++) {
        lua_pushinteger(L, shape->size[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int size(lua_State *L) {
    Tensor *tensor = check_self(L);
    if (lua_isnoneornil(L, 2))
        return push_shape(L, &tensor->shape);
    return push_integer(L, tensor->shape.size[check_dimension(L, 2, tensor->shape.rank)]);
}

static int length(lua_State *L) {
    Tensor *tensor = check_self(L);
    if (tensor->shape.rank == 0)
        raise_error(L, "a single number has no length");
    return push_integer(L, tensor->shape.size[0]);
}

static int dim(lua_State *L) { return push_integer(L, check_self(L)->shape.rank); }

static int numel(lua_State *L) { return push_integer(L, tensor_count(check_self(L))); }

static int is_contiguous(lua_State *L) { return push_boolean(L, tensor_is_contiguous(check_self(L))); }

static int item(lua_State *L) {
    Tensor *tensor = check_self(L);
    if (tensor_count(tensor) != 1)
        raise_error(L, "expected one element, got shape %s", SHAPE_TEXT(tensor->shape));
    push_element(L, tensor->data, tensor->dtype);
    return 1;
}

static void push_nested(lua_State *L, const Tensor *tensor, int dimension, const void *element) {
    if (dimension == tensor->shape.rank) {
        push_element(L, element, tensor->dtype);
        return;
    }
    lua_createtable(L, (int)tensor->shape.size[dimension], 0);
    for (int64_t i = 0; i < tensor->shape.size[dimension]; i++) {
        push_nested(L, tensor, dimension + 1, offset_by(element, tensor->dtype, i * tensor->stride[dimension]));
        lua_rawseti(L, -2, i + 1);
    }
}

static int totable(lua_State *L) {
    Tensor *tensor = check_self(L);
    int64_t entries = 1;
    for (int i = 0; i < tensor->shape.rank; i++)
        entries *= larger(1, tensor->shape.size[i]);
    if (entries > MAX_LISTED)
        raise_error(L, "shape %s is too large for lists, which hold at most 2^28 elements", SHAPE_TEXT(tensor->shape));
    push_nested(L, tensor, 0, tensor->data);
    return 1;
}

static int tobytes(lua_State *L) {
    Tensor *tensor = check_self(L), *packed = check_result(L, tensor_packed(tensor, tensor->dtype));
    lua_pushlstring(L, packed->data, (size_t)(tensor_count(packed) * dtype_size(packed->dtype)));
    return 1;
}

/* The element that the `count` arguments after self point to. */
static void *locate(lua_State *L, const Tensor *tensor, int count) {
    if (count != tensor->shape.rank)
        raise_error(L, "shape %s takes %d indices, got %d", SHAPE_TEXT(tensor->shape), tensor->shape.rank, count);
    int64_t offset = 0;
    for (int i = 0; i < count; i++)
        offset += (check_integer(L, 2 + i, "the index", 1, tensor->shape.size[i]) - 1) * tensor->stride[i];
    return offset_by(tensor->data, tensor->dtype, offset);
}

static int get(lua_State *L) {
    Tensor *tensor = check_self(L);
    push_element(L, locate(L, tensor, lua_gettop(L) - 1), tensor->dtype);
    return 1;
}

static int set(lua_State *L) {
    Tensor *tensor = check_self(L);
    check_writable(L, tensor, NULL);
    check_element(L, -1, "the value", locate(L, tensor, lua_gettop(L) - 2), tensor->dtype);
    tensor_mark_written(tensor);
    return return_self(L);
}

static void write_argument(lua_State *L, Tensor *target, int index) {
    Tensor *source = to_tensor(L, index, "the source", check_result(L, target)->dtype);
    check_writable(L, target, source);
    check_status(L, tensor_copy(target, source));
}

static int copy_(lua_State *L) {
    write_argument(L, check_self(L), 2);
    return return_self(L);
}

static int zero_(lua_State *L) {
    lua_settop(L, 1);
    lua_pushinteger(L, 0);
    return copy_(L);
}

/* self = self `operation` (other × factor) */
static int update(lua_State *L, Binary operation, double factor) {
    Tensor *target = check_self(L), *other = to_tensor(L, 2, "the operand", target->dtype);
    check_writable(L, target, other);
    if (factor != 1)
        other = tensor_scale(dtype_is_real(other->dtype) ? other : tensor_to(other, FLOAT64), factor);
    Tensor *result = check_result(L, tensor_binary(operation, target, other));
    if (!dtype_is_real(target->dtype) && result->dtype != target->dtype)
        raise_error(L, "cannot keep a %s result in a tensor of %s", dtype_names[result->dtype],
                    dtype_names[target->dtype]);
    check_status(L, tensor_copy(target, result));
    return return_self(L);
}

static int add_(lua_State *L) { return update(L, ADD, optional_number(L, 3, "alpha", 1)); }
static int sub_(lua_State *L) { return update(L, SUBTRACT, optional_number(L, 3, "alpha", 1)); }
static int mul_(lua_State *L) { return update(L, MULTIPLY, 1); }
static int div_(lua_State *L) { return update(L, DIVIDE, 1); }

#define LERP_LOOP(name, Real) \
    VECTORISED static void name(const Run *run) { \
        typedef Real Element; \
        Element *out = run->data[0]; \
        const Element *end = run->data[1], weight = (Element)run->numbers[0]; \
        const int64_t count = run->count, out_step = run->step[0], end_step = run->step[1]; \
        for (int64_t i = 0; i < count; i++) \
            out[i * out_step] += weight * (end[i * end_step] - out[i * out_step]); \
    }
LERP_LOOP(lerp_float32, float)
LERP_LOOP(lerp_float64, double)

/* In one pass, since a target network takes this step after every update. */
static int lerp_(lua_State *L) {
    Tensor *target = check_self(L), *end = to_tensor(L, 2, "the end", target->dtype);
    const double weight = check_number(L, 3, "the weight");
    check_writable(L, target, end);
    check_status(L, tensor_check_real(target, "self"));
    if (tensor_repeats(target))
        raise_error(L, "cannot write into an expanded tensor, whose elements share memory; clone() it first");
    end = tensor_to(end->storage == target->storage ? tensor_clone(end) : end, target->dtype);
    check_result(L, iterate(target->dtype == FLOAT32 ? lerp_float32 : lerp_float64, &weight, &target->shape,
                            OPERANDS(target, tensor_expand(end, target->shape))));
    tensor_mark_written(target);
    return return_self(L);
}

static void set_requires_grad(lua_State *L, Tensor *tensor, bool required) {
    if (tensor->node && !required)
        raise_error(L, "only a leaf can stop requiring a gradient; use detach()");
    check_status(L, !required || tensor_check_real(tensor, "a tensor with a gradient"));
    tensor->requires_grad = required;
}

static int requires_grad_(lua_State *L) {
    set_requires_grad(L, check_self(L), optional_boolean(L, 2, "the flag", true));
    return return_self(L);
}

static int backward(lua_State *L) {
    Tensor *root = check_self(L), *gradient = optional_tensor(L, 2, "the gradient", root->dtype);
    bool retain = optional_boolean(L, 3, "retain_graph", false);
    if (!gradient && tensor_count(root) != 1)
        raise_error(L, "expected a single number, got shape %s; take its mean() or sum()", SHAPE_TEXT(root->shape));
    check_status(L, autograd_backward(root, gradient ? gradient : tensor_full(root->dtype, root->shape, 1), retain));
    return 0;
}

static Tensor *select_row(lua_State *L, Tensor *tensor) {
    if (tensor->shape.rank == 0)
        raise_error(L, "cannot index a single number; use item()");
    return tensor_select(tensor, 0, check_integer(L, 2, "the index", 1, tensor->shape.size[0]) - 1);
}

static int push_property(lua_State *L, Tensor *tensor, const char *key) {
    if (strcmp(key, "shape") == 0)
        push_shape(L, &tensor->shape);
    else if (strcmp(key, "dtype") == 0)
        lua_pushstring(L, dtype_names[tensor->dtype]);
    else if (strcmp(key, "requires_grad") == 0)
        lua_pushboolean(L, tensor->requires_grad);
    else if (strcmp(key, "is_leaf") == 0)
        lua_pushboolean(L, !tensor->node);
    else if (strcmp(key, "grad") == 0 && tensor->grad)
        push_tensor(L, tensor->grad);
    else
        lua_pushnil(L);
    return 1;
}

/* Hands the arguments of a metamethod to a method that is written in Lua. */
static int delegate(lua_State *L, const char *method) {
    lua_getfield(L, 1, method);
    lua_insert(L, 1);
    lua_call(L, lua_gettop(L) - 1, 1);
    return 1;
}

/* Methods are found before this is called. */
static int read_key(lua_State *L) {
    Tensor *tensor = check_self(L);
    if (lua_type(L, 2) == LUA_TSTRING)
        return push_property(L, tensor, lua_tostring(L, 2));
    if (test_tensor(L, 2))
        return delegate(L, "index");
    /* A plain number would drop the gradient without a word. */
    if (tensor->shape.rank != 1 || autograd_tracks(&tensor, 1))
        return push_tensor(L, select_row(L, tensor));
    push_element(L, locate(L, tensor, 1), tensor->dtype);
    return 1;
}

static void set_grad(lua_State *L, Tensor *tensor) {
    Tensor *gradient = optional_tensor(L, 3, "the gradient", tensor->dtype);
    if (gradient) {
        check_status(L, tensor_check_shape(gradient, "the gradient", tensor->shape));
        gradient = check_result(L, tensor_clone(tensor_to(tensor_detach(gradient), tensor->dtype)));
    }
    tensor_assign(&tensor->grad, gradient);
}

static int write_key(lua_State *L) {
    static const char *const settable[] = {"grad", "requires_grad", NULL};
    Tensor *tensor = check_self(L);
    if (lua_type(L, 2) == LUA_TSTRING) {
        if (check_choice(L, 2, "the field", settable) == 0)
            set_grad(L, tensor);
        else
            set_requires_grad(L, tensor, optional_boolean(L, 3, "requires_grad", false));
    } else if (test_tensor(L, 2)) {
        delegate(L, "index_put_");
    } else if (tensor->shape.rank == 1 && lua_type(L, 3) == LUA_TNUMBER) {
        set(L);
    } else {
        write_argument(L, select_row(L, tensor), 3);
    }
    return 0;
}

/* Two Lua values may hold one tensor, as each reading of `grad` does. */
static int is_same(lua_State *L) { return push_boolean(L, test_tensor(L, 1) == test_tensor(L, 2)); }

const luaL_Reg tensor_access_methods[] = {
    {"size", size},         {"dim", dim},
    {"numel", numel},       {"is_contiguous", is_contiguous},
    {"item", item},         {"totable", totable},
    {"tobytes", tobytes},   {"get", get},
    {"set", set},           {"copy_", copy_},
    {"fill_", copy_},       {"zero_", zero_},
    {"add_", add_},         {"sub_", sub_},
    {"mul_", mul_},         {"div_", div_},
    {"lerp_", lerp_},       {"requires_grad_", requires_grad_},
    {"backward", backward}, {NULL, NULL},
};

const luaL_Reg tensor_access_metamethods[] = {
    {"__index", read_key}, {"__newindex", write_key}, {"__len", length}, {"__eq", is_same}, {NULL, NULL},
};
