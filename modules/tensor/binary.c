/* Functions of two or three elements, with broadcasting. */
#include <tgmath.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/iterate.h"
#include "tensor/operations.h"

/* As Lua's % and //, which round down; but 0 where Lua would raise an error. */
static inline int64_t integer_remainder(int64_t a, int64_t b) {
    int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline int64_t integer_quotient(int64_t a, int64_t b) {
    return b == 0 ? 0 : b == -1 ? -a : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline double real_remainder(double a, double b) {
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define REAL_LOOPS(name, expression) \
    BINARY_LOOP(name##_float32, float, float, expression) \
    BINARY_LOOP(name##_float64, double, double, expression)
#define NUMBER_LOOPS(name, integer_expression, real_expression) \
    BINARY_LOOP(name##_int64, int64_t, int64_t, integer_expression) \
    REAL_LOOPS(name, real_expression)
#define COMPARISON_LOOPS(name, expression) \
    BINARY_LOOP(name##_int64, bool, int64_t, expression) \
    BINARY_LOOP(name##_float32, bool, float, expression) \
    BINARY_LOOP(name##_float64, bool, double, expression)

NUMBER_LOOPS(add, a + b, a + b)
NUMBER_LOOPS(sub, a - b, a - b)
NUMBER_LOOPS(mul, (a * b), (a * b))
NUMBER_LOOPS(minimum, smaller(a, b), ((a < b) | (a != a)) ? a : b)
NUMBER_LOOPS(maximum, larger(a, b), ((a > b) | (a != a)) ? a : b)
NUMBER_LOOPS(remainder, integer_remainder(a, b), real_remainder(a, b))
NUMBER_LOOPS(floor_divide, integer_quotient(a, b), floor(a / b))
REAL_LOOPS(div, a / b)
REAL_LOOPS(pow, b == 2 ? a * a : pow(a, b))
COMPARISON_LOOPS(eq, a == b)
COMPARISON_LOOPS(ne, a != b)
COMPARISON_LOOPS(lt, a < b)
COMPARISON_LOOPS(le, a <= b)
COMPARISON_LOOPS(gt, a > b)
COMPARISON_LOOPS(ge, a >= b)
BINARY_LOOP(and_bool, uint8_t, uint8_t, (a & b))
BINARY_LOOP(or_bool, uint8_t, uint8_t, a | b)

/* Partial derivatives. Equal candidates for a minimum share its gradient, as in PyTorch. */
REAL_LOOPS(share_if_less, a < b ? 1 : a == b ? 0.5F : 0)
REAL_LOOPS(by_base, b == 2 ? 2 * a : b == 0 ? 0 : b * pow(a, b - 1))
REAL_LOOPS(by_exponent, a == 0 ? 0 : pow(a, b) * log(a))

#define REALS(name) [FLOAT32] = name##_float32, [FLOAT64] = name##_float64
#define NUMBERS(name) [INT64] = name##_int64, REALS(name)

static const struct {
    const char *name;
    Loop *loops[DTYPE_COUNT];
} operations[] = {
    [ADD] = {"add", {NUMBERS(add)}},
    [SUBTRACT] = {"sub", {NUMBERS(sub)}},
    [MULTIPLY] = {"mul", {NUMBERS(mul)}},
    [MINIMUM] = {"minimum", {NUMBERS(minimum)}},
    [MAXIMUM] = {"maximum", {NUMBERS(maximum)}},
    [REMAINDER] = {"remainder", {NUMBERS(remainder)}},
    [FLOOR_DIVIDE] = {"floor_divide", {NUMBERS(floor_divide)}},
    [DIVIDE] = {"div", {REALS(div)}},
    [POWER] = {"pow", {REALS(pow)}},
    [EQUAL] = {"eq", {NUMBERS(eq)}},
    [NOT_EQUAL] = {"ne", {NUMBERS(ne)}},
    [LESS] = {"lt", {NUMBERS(lt)}},
    [LESS_EQUAL] = {"le", {NUMBERS(le)}},
    [GREATER] = {"gt", {NUMBERS(gt)}},
    [GREATER_EQUAL] = {"ge", {NUMBERS(ge)}},
    [LOGICAL_AND] = {"logical_and", {[BOOL] = and_bool}},
    [LOGICAL_OR] = {"logical_or", {[BOOL] = or_bool}},
};

DType tensor_common_dtype(const Tensor *a, const Tensor *b) {
    /* As in PyTorch, a single float64 does not widen a whole float32 tensor. */
    if (dtype_is_real(a->dtype) && dtype_is_real(b->dtype) && (a->shape.rank == 0) != (b->shape.rank == 0))
        return a->shape.rank == 0 ? b->dtype : a->dtype;
    return a->dtype > b->dtype ? a->dtype : b->dtype;
}

/* `gradient` times the partial derivative that `loop` computes from a and b. */
static Tensor *chain(Tensor *gradient, Loop *loop, Tensor *a, Tensor *b) {
    Tensor *partial = tensor_empty(gradient->dtype, gradient->shape);
    return tensor_multiply(gradient, iterate(loop, NULL, &gradient->shape, OPERANDS(partial, a, b)));
}

static Tensor *binary_gradient(Binary operation, bool of_left, Tensor *gradient, Tensor *a, Tensor *b) {
    bool single = gradient->dtype == FLOAT32;
    switch (operation) {
    case ADD:
        return gradient;
    case SUBTRACT:
        return of_left ? gradient : tensor_scale(gradient, -1);
    case MULTIPLY:
        return tensor_multiply(gradient, of_left ? b : a);
    case DIVIDE:
        gradient = tensor_divide(gradient, b);
        return of_left ? gradient : tensor_multiply(gradient, tensor_scale(tensor_divide(a, b), -1));
    case MINIMUM:
    case MAXIMUM: {
        Loop *share = single ? share_if_less_float32 : share_if_less_float64;
        return of_left == (operation == MINIMUM) ? chain(gradient, share, a, b) : chain(gradient, share, b, a);
    }
    case POWER:
        if (of_left)
            return chain(gradient, single ? by_base_float32 : by_base_float64, a, b);
        return chain(gradient, single ? by_exponent_float32 : by_exponent_float64, a, b);
    case REMAINDER:
        return of_left ? gradient : tensor_multiply(gradient, tensor_scale(tensor_binary(FLOOR_DIVIDE, a, b), -1));
    default:
        return tensor_zeros(gradient->dtype, gradient->shape);
    }
}

static bool binary_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Binary operation = (Binary)node->operation.integers[0];
    for (int i = 0; i < 2; i++)
        if (node_needs(node, i))
            gradients[i] = binary_gradient(operation, i == 0, gradient, node->inputs[0], node->inputs[1]);
    return true;
}

Tensor *tensor_binary(Binary operation, Tensor *left, Tensor *right) {
    Shape shape;
    if (!left || !right || !shape_broadcast(&shape, &left->shape, &right->shape))
        return NULL;
    DType dtype = operation >= LOGICAL_AND ? BOOL : tensor_common_dtype(left, right);
    while (!operations[operation].loops[dtype])
        dtype++;
    left = tensor_to(left, dtype);
    right = tensor_to(right, dtype);
    Tensor *result = tensor_empty(operation >= EQUAL ? BOOL : dtype, shape);
    return autograd_record(iterate(operations[operation].loops[dtype], NULL, &shape, OPERANDS(result, left, right)),
                           &(Operation){operations[operation].name, binary_backward, INPUTS(left, right),
                                        .reads_inputs = operation > SUBTRACT, .integers = {operation}});
}

#define WHERE_LOOP(name, Type) \
    VECTORISED static void name(const Run *run) { \
        typedef Type Element; \
        const Run at = *run; \
        const uint8_t *condition = at.data[1]; \
        const Element *then = at.data[2], *otherwise = at.data[3]; \
        for (int64_t i = 0; i < at.count; i++) { \
            Element a = then[i * at.step[2]], b = otherwise[i * at.step[3]]; \
            ((Element *)at.data[0])[i * at.step[0]] = condition[i * at.step[1]] ? a : b; \
        } \
    }

WHERE_LOOP(where_bool, uint8_t)
WHERE_LOOP(where_int64, int64_t)
WHERE_LOOP(where_float32, float)
WHERE_LOOP(where_float64, double)

static bool where_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Tensor *zero = tensor_scalar_like(gradient, 0);
    if (node_needs(node, 1))
        gradients[1] = tensor_where(node->inputs[0], gradient, zero);
    if (node_needs(node, 2))
        gradients[2] = tensor_where(node->inputs[0], zero, gradient);
    return true;
}

Tensor *tensor_where(Tensor *condition, Tensor *then, Tensor *otherwise) {
    static Loop *const loops[DTYPE_COUNT] = {[BOOL] = where_bool, NUMBERS(where)};
    Shape shape;
    if (!condition || !then || !otherwise || !shape_broadcast(&shape, &then->shape, &otherwise->shape) ||
        !shape_broadcast(&shape, &condition->shape, &shape))
        return NULL;
    DType dtype = tensor_common_dtype(then, otherwise);
    condition = tensor_to(condition, BOOL);
    then = tensor_to(then, dtype);
    otherwise = tensor_to(otherwise, dtype);
    return autograd_record(
        iterate(loops[dtype], NULL, &shape, OPERANDS(tensor_empty(dtype, shape), condition, then, otherwise)),
        &(Operation){"where", where_backward, INPUTS(condition, then, otherwise), .reads_inputs = true});
}

/* The bounds are read once, in the tensor's own precision. */
#define CLAMP_LOOP(name, Type) \
    VECTORISED static void name(const Run *run) { \
        typedef Type Element; \
        const Run at = *run; \
        const Element low = (Element)at.numbers[0], high = (Element)at.numbers[1], *in = at.data[1]; \
        for (int64_t i = 0; i < at.count; i++) { \
            Element x = in[i * at.step[1]] < low ? low : in[i * at.step[1]]; \
            ((Element *)at.data[0])[i * at.step[0]] = x > high ? high : x; \
        } \
    }

CLAMP_LOOP(clamp_float32, float)
CLAMP_LOOP(clamp_float64, double)
REAL_LOOPS(is_unchanged, a == b ? 1.0F : 0.0F)

static bool clamp_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    Loop *loop = gradient->dtype == FLOAT32 ? is_unchanged_float32 : is_unchanged_float64;
    gradients[0] = chain(gradient, loop, node->inputs[0], node->output);
    return true;
}

Tensor *tensor_clamp(Tensor *tensor, double low, double high) {
    if (!tensor)
        return NULL;
    if (!(low <= high))
        return fail_null("the lower bound must not exceed the upper, got %g and %g", low, high);
    if (!dtype_is_real(tensor->dtype) && low == floor(low) && high == floor(high))
        return tensor_binary(MINIMUM, tensor_binary(MAXIMUM, tensor, tensor_full(INT64, SCALAR_SHAPE, low)),
                             tensor_full(INT64, SCALAR_SHAPE, high));
    DType dtype = tensor->dtype == FLOAT64 ? FLOAT64 : FLOAT32;
    Tensor *input = tensor_to(tensor, dtype), *result = tensor_empty(dtype, tensor->shape);
    return autograd_record(
        iterate(dtype == FLOAT32 ? clamp_float32 : clamp_float64, (double[]){low, high}, &tensor->shape,
                OPERANDS(result, input)),
        &(Operation){"clamp", clamp_backward, INPUTS(input), .reads_inputs = true, .reads_output = true});
}
