/* BiCGSTAB (van der Vorst, 1992), for the sparse linear systems of Markov chains. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef void KrylovMap(const void *system, const double *in, double *out);

typedef struct {
    const void *system;
    KrylovMap *apply, *precondition;
    int64_t count;
    double *solution, *residual; /* the caller sets both before iterating */
    double *shadow, *direction, *turned, *step, *image;
} Krylov;

/* Gives it vectors of zeros, which belong to the scope. */
bool krylov_allocate(Krylov *krylov);

double krylov_dot(const double *a, const double *b, int64_t count);

/* Moves the solution on until no residual is above `tolerance`, the method breaks down, or `most` iterations are
 * done, and returns their number. The residual drifts from the true one, so the caller measures the result itself. */
int krylov_iterate(const Krylov *krylov, double tolerance, int most);
