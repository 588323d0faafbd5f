/* The operations that return new tensors. */
#include <math.h>

#include "tensor/operations.h"
#include "tensor/tensor_lua.h"

static Tensor *check_self(lua_State *L) { return check_tensor(L, 1, "self"); }

static int dimension_of(lua_State *L, int index, const Tensor *tensor) {
    return check_dimension(L, index, tensor->shape.rank);
}

/* A number or list takes the dtype of the tensor beside it, if that can hold it. */
static Tensor *check_operand(lua_State *L, int index, int other_index, DType fractional) {
    const Tensor *other = test_tensor(L, other_index);
    DType dtype = lua_isboolean(L, index)       ? BOOL
                  : !other                      ? FLOAT32
                  : dtype_is_real(other->dtype) ? other->dtype
                  : lua_isinteger(L, index)     ? INT64
                                                : fractional;
    return to_tensor(L, index, "an operand", dtype);
}

static int apply_binary(lua_State *L, Binary operation) {
    DType fractional = operation >= EQUAL ? FLOAT64 : FLOAT32;
    Tensor *left = check_operand(L, 1, 2, fractional);
    return push_tensor(L, tensor_binary(operation, left, check_operand(L, 2, 1, fractional)));
}

#define BINARY_METHODS(X) \
    X(add, ADD) \
    X(sub, SUBTRACT) \
    X(mul, MULTIPLY) \
    X(div, DIVIDE) \
    X(pow, POWER) \
    X(remainder, REMAINDER) \
    X(floor_divide, FLOOR_DIVIDE) \
    X(minimum, MINIMUM) \
    X(maximum, MAXIMUM) \
    X(eq, EQUAL) \
    X(ne, NOT_EQUAL) \
    X(lt, LESS) \
    X(le, LESS_EQUAL) \
    X(gt, GREATER) \
    X(ge, GREATER_EQUAL) \
    X(logical_and, LOGICAL_AND) \
    X(logical_or, LOGICAL_OR)

#define DEFINE_BINARY(name, operation) \
    static int name##_method(lua_State *L) { return apply_binary(L, operation); }
BINARY_METHODS(DEFINE_BINARY)

#define DEFINE_UNARY(name, ...) \
    static int name##_method(lua_State *L) { return push_tensor(L, tensor_unary(UNARY_##name, check_self(L))); }
UNARY_FUNCTIONS(DEFINE_UNARY)

static int logical_not(lua_State *L) {
    return push_tensor(L, tensor_binary(EQUAL, check_self(L), tensor_zeros(BOOL, SCALAR_SHAPE)));
}

static int where(lua_State *L) {
    Tensor *condition = to_tensor(L, 1, "the condition", BOOL), *then = check_operand(L, 2, 3, FLOAT32);
    return push_tensor(L, tensor_where(condition, then, check_operand(L, 3, 2, FLOAT32)));
}

static int clamp(lua_State *L) {
    Tensor *tensor = check_self(L);
    double low = optional_number(L, 2, "the lower bound", -INFINITY);
    return push_tensor(L, tensor_clamp(tensor, low, optional_number(L, 3, "the upper bound", INFINITY)));
}

static int matmul(lua_State *L) {
    Tensor *left = check_self(L);
    return push_tensor(
        L, tensor_matmul(left, to_tensor(L, 2, "the right operand", left->dtype == FLOAT64 ? FLOAT64 : FLOAT32)));
}

static int clone(lua_State *L) { return push_tensor(L, tensor_clone(check_self(L))); }
static int detach(lua_State *L) { return push_tensor(L, tensor_detach(check_self(L))); }

static int to(lua_State *L) {
    Tensor *tensor = check_self(L);
    return push_tensor(L, tensor_to(tensor, (DType)check_choice(L, 2, "the dtype", dtype_names)));
}

/* A list of sizes, or the sizes themselves, after self. */
static Shape shape_arguments(lua_State *L) {
    int count = lua_gettop(L) - 1;
    if (count <= 1)
        return check_shape(L, 2);
    if (count > MAX_RANK)
        raise_error(L, "a tensor has at most %d dimensions, got %d", MAX_RANK, count);
    Shape shape = {.rank = count};
    for (int i = 0; i < count; i++)
        shape.size[i] = check_integer(L, 2 + i, "a size", INT64_MIN, INT64_MAX);
    return shape;
}

static int reshape(lua_State *L) { return push_tensor(L, tensor_reshape(check_self(L), shape_arguments(L))); }
static int expand(lua_State *L) { return push_tensor(L, tensor_expand(check_self(L), shape_arguments(L))); }

static int transpose(lua_State *L) {
    Tensor *tensor = check_self(L);
    if (lua_gettop(L) > 1)
        return push_tensor(L, tensor_transpose(tensor, dimension_of(L, 2, tensor), dimension_of(L, 3, tensor)));
    if (tensor->shape.rank != 2)
        raise_error(L, "expected a matrix, or two dimensions to swap, got shape %s", SHAPE_TEXT(tensor->shape));
    return push_tensor(L, tensor_transpose(tensor, 0, 1));
}

static int narrow(lua_State *L) {
    Tensor *tensor = check_self(L);
    int dimension = dimension_of(L, 2, tensor);
    int64_t start = check_integer(L, 3, "the start", 1, INT64_MAX) - 1;
    return push_tensor(L, tensor_narrow(tensor, dimension, start, check_integer(L, 4, "the length", 0, INT64_MAX)));
}

static int select_method(lua_State *L) {
    Tensor *tensor = check_self(L);
    int dimension = dimension_of(L, 2, tensor);
    int64_t position = check_integer(L, 3, "the index", 1, tensor->shape.size[dimension]) - 1;
    return push_tensor(L, tensor_select(tensor, dimension, position));
}

static int unsqueeze(lua_State *L) {
    Tensor *tensor = check_self(L);
    return push_tensor(L, tensor_unsqueeze(tensor, check_dimension(L, 2, tensor->shape.rank + 1)));
}

static int squeeze(lua_State *L) {
    Tensor *tensor = check_self(L);
    int only = lua_isnoneornil(L, 2) ? -1 : dimension_of(L, 2, tensor);
    Shape shape = {0};
    for (int i = 0; i < tensor->shape.rank; i++)
        if (tensor->shape.size[i] != 1 || (only >= 0 && i != only))
            shape.size[shape.rank++] = tensor->shape.size[i];
    return push_tensor(L, tensor_reshape(tensor, shape));
}

/* The arguments (self, dimension?, keep?) of a reduction. With no dimension, the tensor is flattened. */
typedef struct {
    Tensor *tensor;
    int dimension;
    Shape shape; /* of the result */
} Reduction;

static Reduction check_reduction(lua_State *L) {
    Tensor *tensor = check_self(L);
    if (lua_isnoneornil(L, 2))
        return (Reduction){check_result(L, tensor_reshape(tensor, SHAPE(tensor_count(tensor)))), 0, SCALAR_SHAPE};
    int dimension = dimension_of(L, 2, tensor);
    bool keep = optional_boolean(L, 3, "keepdim", false);
    return (Reduction){tensor, dimension,
                       keep ? shape_with_size(tensor->shape, dimension, 1) : shape_without(tensor->shape, dimension)};
}

/* The same with a list of dimensions. */
static Tensor *summed_over_list(lua_State *L, Tensor *tensor, int64_t *count) {
    const bool keep = optional_boolean(L, 3, "keepdim", false);
    bool is_summed[MAX_RANK] = {0};
    for (int64_t i = 1, length = check_list(L, 2, "the dimensions"); i <= length; i++, lua_pop(L, 1)) {
        lua_rawgeti(L, 2, i);
        const int dimension = dimension_of(L, lua_gettop(L), tensor);
        if (is_summed[dimension])
            raise_error(L, "dimension %d comes twice", dimension + 1);
        is_summed[dimension] = true;
    }
    Shape kept = tensor->shape, rest = {0};
    *count = 1;
    for (int i = 0; i < kept.rank; i++) {
        *count *= is_summed[i] ? kept.size[i] : 1;
        kept.size[i] = is_summed[i] ? 1 : kept.size[i];
        if (keep || !is_summed[i])
            rest.size[rest.rank++] = kept.size[i];
    }
    return tensor_reshape(tensor_sum_to(tensor, kept), rest);
}

static Tensor *summed(lua_State *L, int64_t *count) {
    Tensor *tensor = check_self(L), *sums = NULL;
    if (lua_isnoneornil(L, 2)) {
        *count = tensor_count(tensor);
        sums = tensor_sum_to(tensor, SCALAR_SHAPE);
    } else if (lua_istable(L, 2)) {
        sums = summed_over_list(L, tensor, count);
    } else {
        Reduction along = check_reduction(L);
        *count = tensor->shape.size[along.dimension];
        sums = tensor_reshape(tensor_sum_to(tensor, shape_with_size(tensor->shape, along.dimension, 1)), along.shape);
    }
    return check_result(L, sums)->storage == tensor->storage ? tensor_clone(sums) : sums;
}

static int sum(lua_State *L) {
    int64_t count = 0;
    return push_tensor(L, summed(L, &count));
}

static int mean(lua_State *L) {
    int64_t count = 0;
    Tensor *sums = check_result(L, summed(L, &count));
    sums = tensor_to(sums, sums->dtype == FLOAT32 ? FLOAT32 : FLOAT64);
    return push_tensor(L, tensor_divide(sums, tensor_scalar_like(sums, (double)count)));
}

static int push_extreme(lua_State *L, bool largest, bool with_values) {
    bool whole = lua_isnoneornil(L, 2);
    Reduction along = check_reduction(L);
    Tensor *index = tensor_find_extreme(along.tensor, along.dimension, largest);
    if (with_values)
        push_tensor(L, tensor_reshape(tensor_gather(along.tensor, along.dimension, index), along.shape));
    if (with_values && whole)
        return 1;
    return push_tensor(L, tensor_reshape(index, along.shape)) + with_values;
}

static int max(lua_State *L) { return push_extreme(L, true, true); }
static int min(lua_State *L) { return push_extreme(L, false, true); }
static int argmax(lua_State *L) { return push_extreme(L, true, false); }
static int argmin(lua_State *L) { return push_extreme(L, false, false); }

/* (self, dimension, mask?) */
static int push_softmax(lua_State *L, bool logarithm) {
    Tensor *tensor = check_self(L), *mask = optional_tensor(L, 3, "the mask", BOOL);
    const int dimension = dimension_of(L, 2, tensor);
    if (mask && mask->dtype != BOOL)
        raise_error(L, "the mask must be bool, got %s; add other numbers to the logits", dtype_names[mask->dtype]);
    tensor = tensor_to(tensor, tensor->dtype == FLOAT64 ? FLOAT64 : FLOAT32);
    if (mask && tensor)
        tensor = tensor_where(tensor_expand(mask, tensor->shape), tensor, tensor_scalar_like(tensor, -INFINITY));
    return push_tensor(L, tensor_softmax(tensor, dimension, logarithm));
}

static int softmax(lua_State *L) { return push_softmax(L, false); }
static int log_softmax(lua_State *L) { return push_softmax(L, true); }

static int cumsum(lua_State *L) {
    Tensor *tensor = check_self(L);
    return push_tensor(L, tensor_cumulative_sum(tensor, dimension_of(L, 2, tensor), false));
}

static int argsort(lua_State *L) {
    Tensor *tensor = check_self(L);
    return push_tensor(L, tensor_sorting_order(tensor, optional_boolean(L, 2, "descending", false)));
}

/* Read as float64, so that a fraction gets the message that names the range. */
static Tensor *check_index(lua_State *L) { return to_tensor(L, 3, "the index", FLOAT64); }

static int gather(lua_State *L) {
    Tensor *tensor = check_self(L);
    return push_tensor(L, tensor_gather(tensor, dimension_of(L, 2, tensor), check_index(L)));
}

static int push_scattered(lua_State *L, bool add) {
    Tensor *tensor = check_self(L), *source = to_tensor(L, 4, "the source", tensor->dtype);
    return push_tensor(L, tensor_scatter(tensor, dimension_of(L, 2, tensor), check_index(L), source, add));
}

static int scatter(lua_State *L) { return push_scattered(L, false); }
static int scatter_add(lua_State *L) { return push_scattered(L, true); }

static int index_select(lua_State *L) {
    Tensor *tensor = check_self(L);
    return push_tensor(L, tensor_index_select(tensor, dimension_of(L, 2, tensor), check_index(L)));
}

static int index_add(lua_State *L) {
    Tensor *tensor = check_self(L), *source = to_tensor(L, 4, "the source", tensor->dtype);
    return push_tensor(L, tensor_index_add(tensor, dimension_of(L, 2, tensor), check_index(L), source));
}

static int nonzero(lua_State *L) { return push_tensor(L, tensor_nonzero(check_self(L))); }

static int join(lua_State *L, bool new_dimension) {
    int count = 0;
    Tensor **parts = check_tensors(L, 1, "the tensors", &count);
    if (count == 0)
        raise_error(L, "expected at least one tensor, got an empty list");
    const Shape first = parts[0]->shape;
    if (lua_isnoneornil(L, 2)) {
        lua_settop(L, 1);
        lua_pushinteger(L, 1);
    }
    int dimension = check_dimension(L, 2, first.rank + new_dimension);
    for (int i = 0; new_dimension && i < count; i++) {
        if (!shape_equal(&parts[i]->shape, &first))
            raise_error(L, "tensor %d must have shape %s, got %s", i + 1, SHAPE_TEXT(first),
                        SHAPE_TEXT(parts[i]->shape));
        if (dimension > 0 || first.rank == 0)
            parts[i] = check_result(L, tensor_unsqueeze(parts[i], dimension));
    }
    Tensor *joined = tensor_concatenate(parts, count, dimension);
    if (new_dimension && dimension == 0 && first.rank > 0) /* one reshape spares a view of each part */
        joined =
            tensor_reshape(joined, shape_with_size(check_result(L, tensor_unsqueeze(parts[0], 0))->shape, 0, count));
    return push_tensor(L, joined);
}

static int cat(lua_State *L) { return join(L, false); }
static int stack(lua_State *L) { return join(L, true); }

#define METHOD_ENTRY(name, ...) {#name, name##_method},

/* clang-format off */
const luaL_Reg tensor_operation_methods[] = {
    BINARY_METHODS(METHOD_ENTRY)
    UNARY_FUNCTIONS(METHOD_ENTRY)
    {"logical_not", logical_not}, {"clamp", clamp}, {"matmul", matmul},
    {"clone", clone}, {"detach", detach}, {"to", to},
    {"reshape", reshape}, {"expand", expand}, {"transpose", transpose}, {"narrow", narrow}, {"select", select_method},
    {"unsqueeze", unsqueeze}, {"squeeze", squeeze},
    {"sum", sum}, {"mean", mean}, {"max", max}, {"min", min}, {"argmax", argmax}, {"argmin", argmin},
    {"softmax", softmax}, {"log_softmax", log_softmax}, {"cumsum", cumsum}, {"argsort", argsort},
    {"gather", gather}, {"scatter", scatter}, {"scatter_add", scatter_add},
    {"index_select", index_select}, {"index_add", index_add}, {"nonzero", nonzero},
    {NULL, NULL},
};
/* clang-format on */

const luaL_Reg tensor_operation_metamethods[] = {
    {"__add", add_method},           {"__sub", sub_method},   {"__mul", mul_method},
    {"__div", div_method},           {"__pow", pow_method},   {"__mod", remainder_method},
    {"__idiv", floor_divide_method}, {"__unm", neg_method},   {"__band", logical_and_method},
    {"__bor", logical_or_method},    {"__bnot", logical_not}, {NULL, NULL},
};

const luaL_Reg tensor_operation_functions[] = {{"where", where}, {"cat", cat}, {"stack", stack}, {NULL, NULL}};
