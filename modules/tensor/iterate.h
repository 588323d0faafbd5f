/* Walks several tensors in step, with broadcasting, handing runs of elements to an inner loop. */
#pragma once

#include "tensor/tensor.h"

enum { MAX_OPERANDS = 4 };

/* Operand i has `count` elements at data[i], step[i] elements apart. */
typedef struct {
    int64_t count;
    void *data[MAX_OPERANDS];
    int64_t step[MAX_OPERANDS];
    const double *numbers;
} Run;

typedef void Loop(const Run *run);

/* Every operand must broadcast to `shape`. The order of the runs depends on shapes and strides alone.
 * Returns the first operand, which by custom is the output; NULL if any operand is NULL. */
Tensor *iterate(Loop *loop, const double *numbers, const Shape *shape, int count, Tensor *const operands[]);

#define OPERANDS(...) (int)(sizeof((Tensor *[]){__VA_ARGS__}) / sizeof(Tensor *)), ((Tensor *[]){__VA_ARGS__})

/* Defines a loop for out = expression(x). */
#define UNARY_LOOP(name, Out, In, expression) \
    VECTORISED static void name(const Run *run) { \
        typedef Out Output; \
        Output *out = run->data[0]; \
        const In *in = run->data[1]; \
        const int64_t count = run->count, out_step = run->step[0], in_step = run->step[1]; \
        for (int64_t i = 0; i < count; i++) { \
            const In x = in[i * in_step]; \
            out[i * out_step] = (Out)(expression); \
        } \
    }

/* Defines a loop for out = expression(a, b), with the common steps spelled out so that they vectorise. */
#define BINARY_LOOP(name, Out, In, expression) \
    VECTORISED static void name(const Run *run) { \
        typedef Out Output; \
        Output *restrict out = run->data[0]; \
        const In *left = run->data[1], *right = run->data[2]; \
        const int64_t count = run->count, out_step = run->step[0], left_step = run->step[1], \
                      right_step = run->step[2]; \
        if (out_step == 1 && left_step == 1 && right_step == 1) \
            BINARY_STEPS(In, expression, 1, 1, 1) \
        else if (out_step == 1 && left_step == 1 && right_step == 0) \
            BINARY_STEPS(In, expression, 1, 1, 0) \
        else if (out_step == 1 && left_step == 0 && right_step == 1) \
            BINARY_STEPS(In, expression, 1, 0, 1) \
        else \
            BINARY_STEPS(In, expression, out_step, left_step, right_step) \
    }

#define BINARY_STEPS(In, expression, out_step, left_step, right_step) \
    for (int64_t i = 0; i < count; i++) { \
        const In a = left[i * (left_step)], b = right[i * (right_step)]; \
        (void)b; \
        out[i * (out_step)] = (Output)(expression); \
    }
