/* The functions of one element: the one list that makes their loops, gradients and methods. */
#pragma once

/* Each line: the name; its value at x; the gradient, from the arriving one `a` and from `b`; and what `b` is. */
#define FUNCTIONS_OF_ANY_NUMBER(X) \
    X(neg, -x, -a, INPUT) \
    X(abs, x<0 ? -x : x + 0, b> 0 ? a : b < 0 ? -a : 0, INPUT) \
    X(sign, x > 0 ? 1 : x < 0 ? -1 : x, 0 * a, INPUT) \
    X(square, (x * x), 2 * a * b, INPUT) \
    X(relu, x<0 ? 0 : x, b> 0 ? a : 0, OUTPUT)

#define FUNCTIONS_OF_REALS(X) \
    X(sqrt, sqrt(x), a / (2 * b), OUTPUT) \
    X(log1p, log1p(x), a / (1 + b), INPUT) \
    X(expm1, expm1(x), (b + 1) * a, OUTPUT) \
    X(softplus, (x > 0 ? x : 0) + log1p(exp(-fabs(x))), a / (1 + exp(-b)), INPUT) \
    X(atanh, atanh(x), a / (1 - b * b), INPUT) \
    X(sin, sin(x), cos(b) * a, INPUT) \
    X(cos, cos(x), -sin(b) * a, INPUT) \
    X(floor, floor(x), 0 * a, INPUT) \
    X(ceil, ceil(x), 0 * a, INPUT) \
    X(round, nearbyint(x), 0 * a, INPUT)

/* Their values come from the kernel of the same name. */
#define FUNCTIONS_WITH_KERNELS(X) \
    X(exp, (a * b), OUTPUT) \
    X(log, a / b, INPUT) \
    X(ndtr, exp(b *b / -2) * a * 0.3989422804014327, INPUT) \
    X(tanh, (1 - b * b) * a, OUTPUT) \
    X(sigmoid, (1 - b) * b * a, OUTPUT)

#define UNARY_FUNCTIONS(X) FUNCTIONS_OF_ANY_NUMBER(X) FUNCTIONS_OF_REALS(X) FUNCTIONS_WITH_KERNELS(X)

#define UNARY_CONSTANT(name, ...) UNARY_##name,
typedef enum { UNARY_FUNCTIONS(UNARY_CONSTANT) } Unary;
