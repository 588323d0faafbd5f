/* Compares each set of kernels that this processor runs with the plain one. It needs no library, so it can be built
 * for another processor and run under an emulator. Prints what it has checked, and fails at the first difference. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensor/kernels/kernels.h"

enum { SIDE = 40, ROOM = 2 * SIDE * SIDE, ROUNDS = 600 };

static uint64_t luck;

static int below(int count) {
    luck = luck * 6364136223846793005U + 1442695040888963407U;
    return (int)(luck >> 33) % count;
}

/* One call, of the kernel that `round` picks, on sizes and numbers that depend on `round` alone. Returns its name. */
static const char *call(const Kernels *kernels, int round, float out[ROOM]) {
    static float first[ROOM], second[ROOM], third[ROOM];
    luck = (uint64_t)round;
    for (int i = 0; i < ROOM; i++) {
        float *const arrays[] = {first, second, third, out};
        for (int which = 0; which < 4; which++)
            arrays[which][i] = (float)(below(2001) - 1000) / 1000;
        third[i] = fabsf(third[i]);
    }
    const int64_t rows = 1 + below(SIDE), columns = 1 + below(SIDE), depth = 1 + below(SIDE);
    Elementwise *const each[] = {kernels->tanh, kernels->sigmoid, kernels->exp, kernels->ndtr, kernels->gate};
    Product product = {out, columns + below(3), rows, columns, depth, {first, depth, 1}, {second, columns, 1}};
    product.activation = (Activation){(ActivationKind)below(ACTIVATION_SIGMOID + 1), 0.1F};
    switch (round % 12) {
    case 0:
        kernels->transpose(out, first, rows, columns);
        return "transpose";
    case 1:
        kernels->add_rows(out, first, rows, columns);
        return "add_rows";
    case 2:
        out[columns] = -INFINITY;
        kernels->softmax(out, out + ROOM - SIDE, rows + 1, columns);
        return "softmax";
    case 3:
        kernels->softmax_back(out, third, rows, columns);
        return "softmax_back";
    case 4:
        first[0] = NAN;
        each[below(5)](out, first, rows * columns);
        return "a function of each element";
    case 5:
        kernels->log(out, first, rows * columns);
        return "log";
    case 6:
        product.right = (Matrix){second, 1, depth};
        product.bias = third;
        break;
    case 7:
        product.left = (Matrix){first, 1, rows};
        product.accumulate = true;
        break;
    case 8:
        product.outputs = third;
        break;
    default:
        product.bias = below(2) ? third : NULL;
    }
    kernels->product(&product);
    return "product";
}

static bool agree(float expected, float actual) {
    if (isnan(expected))
        return isnan(actual);
    return expected == actual || fabsf(expected - actual) <= 2e-5F * (1 + fabsf(expected));
}

int main(void) {
    const Kernels *sets[MAX_KERNEL_SETS];
    for (int set = 0, count = kernels_supported(sets); set < count - 1; set++) {
        for (int round = 0; round < ROUNDS; round++) {
            static float expected[ROOM], actual[ROOM];
            const char *name = call(&kernels_plain_float32, round, expected);
            call(sets[set], round, actual);
            for (int i = 0; i < ROOM; i++) {
                if (!agree(expected[i], actual[i])) {
                    printf("%s: %s, round %d, gives %g for %g\n", sets[set]->name, name, round, actual[i], expected[i]);
                    return EXIT_FAILURE;
                }
            }
        }
        printf("%s agrees with plain in %d calls\n", sets[set]->name, ROUNDS);
    }
    return EXIT_SUCCESS;
}
