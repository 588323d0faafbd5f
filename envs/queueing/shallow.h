/* A function of the state with at most one hidden layer, whose inputs are each count x and its ln(1 + x).
 *
 * An event changes two counts, so the layer's sums after it are those before it plus two pairs of rows. That makes a
 * step of a policy, and the value of every neighbour of a state, cheap. The classical rules are of this form too.
 * shallow.lua says how a module comes to be run this way. */
#pragma once

#include <math.h>

#include "envs/queueing/chain.h"

/* Loops over the units take BLOCK vectors at a time, which stay in registers. */
enum { LANES = 8, BLOCK = 4, MAX_UNITS = 1024, TABULATED_COUNTS = 1024 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float)), may_alias));
typedef int32_t VectorBits __attribute__((vector_size(LANES * sizeof(float))));

/* Output i is sum number `hidden` × 8 + i, plus row i of `second` times the activations. Sizes count in vectors. */
typedef struct {
    int64_t classes, hidden, units;
    bool squared;            /* the units are squared ReLUs, and not plain ones */
    const Vector *first;     /* [2 × classes + 1, units]: rows for the counts, for their logarithms, and the bias */
    const Vector *second;    /* [outputs, hidden] */
    const Vector *across;    /* the same as [outputs in vectors, hidden units] */
    const float *logarithms; /* ln(1 + x), for the counts below TABULATED_COUNTS */
} Shallow;

/* From `first` [2 × classes + 1, hidden + outputs] and `second` [outputs, hidden]. Belongs to the scope. */
Shallow *shallow_new(const Network *network, Tensor *first, Tensor *second, int64_t outputs, bool squared);

INLINED void activate(Vector *sum, bool squared) {
    *sum = (Vector)((VectorBits)*sum & (*sum > 0));
    if (squared)
        *sum *= *sum;
}

INLINED float shallow_logarithm(const Shallow *shallow, int32_t count) {
    return count < TABULATED_COUNTS ? shallow->logarithms[count] : log1pf((float)count);
}

/* What a class adds to the sums when its count goes from `before` to `after`. */
typedef struct {
    const Vector *of_count, *of_logarithm;
    float count, logarithm;
} Change;

/* There is no change OUTSIDE. */
INLINED Change shallow_change(const Shallow *shallow, int which, const int32_t *jobs, int by) {
    if (which == OUTSIDE)
        return (Change){shallow->first, shallow->first, 0, 0};
    return (Change){shallow->first + which * shallow->units,
                    shallow->first + (shallow->classes + which) * shallow->units, (float)by,
                    shallow_logarithm(shallow, jobs[which] + by) - shallow_logarithm(shallow, jobs[which])};
}

#define CHANGE_AT(change, i) ((change).of_count[i] * (change).count + (change).of_logarithm[i] * (change).logarithm)

INLINED void shallow_sums(const Shallow *shallow, const int32_t *jobs, Vector *restrict sums) {
    const int64_t classes = shallow->classes, units = shallow->units;
    Change changes[MAX_CLASSES];
    int count = 0;
    for (int64_t which = 0; which < classes; which++) {
        changes[count] = (Change){shallow->first + which * units, shallow->first + (classes + which) * units,
                                  (float)jobs[which], shallow_logarithm(shallow, jobs[which])};
        count += jobs[which] > 0;
    }
    for (int64_t start = 0; start < units; start += BLOCK) { /* the last may run over, into padding */
        Vector block[BLOCK];
        for (int i = 0; i < BLOCK; i++)
            block[i] = shallow->first[2 * classes * units + start + i];
        for (int which = 0; which < count; which++)
            for (int i = 0; i < BLOCK; i++)
                block[i] += CHANGE_AT(changes[which], start + i);
        for (int i = 0; i < BLOCK; i++)
            sums[start + i] = block[i];
    }
}

INLINED float add_lanes(const Vector *x) {
    return (((*x)[0] + (*x)[4]) + ((*x)[2] + (*x)[6])) + (((*x)[1] + (*x)[5]) + ((*x)[3] + (*x)[7]));
}

/* For a function with one output, sets `results` to its values [rows], its expected change in
 * a step through arrivals [rows], and that through each activity if it is picked [rows, activities]. */
bool shallow_drifts(const Network *network, const Shallow *shallow, Tensor *states, Tensor *results[3]);
