/* Functions of one element. */
#include <tgmath.h>

#include "core/arithmetic.h"
#include "tensor/autograd.h"
#include "tensor/iterate.h"
#include "tensor/operations.h"

typedef enum { INPUT, OUTPUT } Operand;

#define KERNEL_LOOPS(name, gradient, operand) \
    BINARY_LOOP(name##_gradient_float32, float, float, gradient) \
    BINARY_LOOP(name##_gradient_float64, double, double, gradient)
#define REAL_LOOPS(name, value, gradient, operand) \
    UNARY_LOOP(name##_float32, float, float, value) \
    UNARY_LOOP(name##_float64, double, double, value) \
    KERNEL_LOOPS(name, gradient, operand)
#define NUMBER_LOOPS(name, value, gradient, operand) \
    UNARY_LOOP(name##_int64, int64_t, int64_t, value) \
    REAL_LOOPS(name, value, gradient, operand)

FUNCTIONS_OF_ANY_NUMBER(NUMBER_LOOPS)
FUNCTIONS_OF_REALS(REAL_LOOPS)
FUNCTIONS_WITH_KERNELS(KERNEL_LOOPS)

typedef struct {
    const char *name;
    Operand operand;
    Loop *gradient[DTYPE_COUNT], *value[DTYPE_COUNT];
    size_t kernel; /* an offset into Kernels, or 0 */
} Function;

#define COMMON(name, operand) \
#name, operand, { NULL, NULL, name##_gradient_float32, name##_gradient_float64 }
#define NUMBER_ENTRY(name, v, g, operand) {COMMON(name, operand), {NULL, name##_int64, name##_float32, name##_float64}},
#define REAL_ENTRY(name, v, g, operand) {COMMON(name, operand), {NULL, NULL, name##_float32, name##_float64}},
#define KERNEL_ENTRY(name, g, operand) {COMMON(name, operand), .kernel = offsetof(Kernels, name)},

static const Function functions[] = {FUNCTIONS_OF_ANY_NUMBER(NUMBER_ENTRY) FUNCTIONS_OF_REALS(REAL_ENTRY)
                                         FUNCTIONS_WITH_KERNELS(KERNEL_ENTRY)};

static bool unary_backward(const Node *node, Tensor *gradient, Tensor *gradients[]) {
    const Function *function = &functions[node->operation.integers[0]];
    gradients[0] = iterate(function->gradient[gradient->dtype], NULL, &gradient->shape,
                           OPERANDS(tensor_empty(gradient->dtype, gradient->shape), gradient,
                                    function->operand == OUTPUT ? node->output : node->inputs[0]));
    return true;
}

Tensor *tensor_unary(Unary which, Tensor *tensor) {
    const Function *function = &functions[which];
    if (tensor && !dtype_is_real(tensor->dtype))
        tensor = tensor_to(tensor, function->value[INT64] ? INT64 : FLOAT32);
    Tensor *result = tensor ? tensor_empty(tensor->dtype, tensor->shape) : NULL;
    if (!result)
        return NULL;
    if (function->kernel) {
        Elementwise *kernel = *(Elementwise *const *)((const char *)kernels_for(tensor->dtype) + function->kernel);
        Tensor *packed = tensor_packed(tensor, tensor->dtype);
        if (!packed)
            return NULL;
        kernel(result->data, packed->data, tensor_count(result));
    } else {
        iterate(function->value[tensor->dtype], NULL, &result->shape, OPERANDS(result, tensor));
    }
    return autograd_record(result, &(Operation){function->name, unary_backward, INPUTS(tensor),
                                                .reads_inputs = function->operand == INPUT,
                                                .reads_output = function->operand == OUTPUT, .integers = {which}});
}
