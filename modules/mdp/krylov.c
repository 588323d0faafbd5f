#include "mdp/krylov.h"

#include <math.h>
#include <string.h>

#include "core/arithmetic.h"
#include "core/interrupt.h"
#include "core/scope.h"

/* A smoothing step is taken as if the cosine of its angle were at least this, which keeps the method from stalling
 * where the chain has a strong drift (Sleijpen and van der Vorst, 1995). */
static const double LEAST_COSINE = 0.7;

bool krylov_allocate(Krylov *krylov) {
    double **vectors[] = {&krylov->solution, &krylov->residual, &krylov->shadow, &krylov->direction,
                          &krylov->turned,   &krylov->step,     &krylov->image};
    for (int i = 0; i < COUNT_OF(vectors); i++)
        if (!(*vectors[i] = scope_allocate_zeros(krylov->count, sizeof(double))))
            return false;
    return true;
}

VECTORISED static double dot(const double *a, const double *b, int64_t count) {
    enum { WAYS = 8 };
    double sums[WAYS] = {0}, total = 0;
    int64_t i = 0;
    for (; i + WAYS <= count; i += WAYS)
        for (int way = 0; way < WAYS; way++)
            sums[way] += a[i + way] * b[i + way];
    for (; i < count; i++)
        total += a[i] * b[i];
    for (int way = 0; way < WAYS; way++)
        total += sums[way];
    return total;
}

double krylov_dot(const double *a, const double *b, int64_t count) { return dot(a, b, count); }

/* Moves the solution by `length` times the step, whose image is `image`. Returns whether that was enough. */
VECTORISED static bool advance(const Krylov *krylov, const double *restrict image, double length, double tolerance) {
    double *restrict solution = krylov->solution, *restrict residual = krylov->residual;
    const double *restrict step = krylov->step;
    int64_t too_large = 0;
    for (int64_t i = 0, count = krylov->count; i < count; i++) {
        solution[i] += length * step[i];
        residual[i] -= length * image[i];
        too_large += !(fabs(residual[i]) <= tolerance);
    }
    return too_large == 0;
}

int krylov_iterate(const Krylov *krylov, double tolerance, int most) {
    const int64_t count = krylov->count;
    memcpy(krylov->shadow, krylov->residual, (size_t)count * sizeof(double));
    memcpy(krylov->direction, krylov->residual, (size_t)count * sizeof(double));
    double overlap = dot(krylov->shadow, krylov->residual, count);
    int iterations = 0;
    while (iterations < most && !interrupt_pending()) {
        iterations++;
        krylov->precondition(krylov->system, krylov->direction, krylov->step);
        krylov->apply(krylov->system, krylov->step, krylov->turned);
        double length = overlap / dot(krylov->shadow, krylov->turned, count);
        if (!isfinite(length) || advance(krylov, krylov->turned, length, tolerance))
            break;
        krylov->precondition(krylov->system, krylov->residual, krylov->step);
        krylov->apply(krylov->system, krylov->step, krylov->image);
        double along = dot(krylov->image, krylov->residual, count), size = dot(krylov->image, krylov->image, count);
        double least = LEAST_COSINE * sqrt(size * dot(krylov->residual, krylov->residual, count));
        double smoothing = copysign(fmax(fabs(along), least), along) / size;
        if (!isfinite(smoothing) || advance(krylov, krylov->image, smoothing, tolerance))
            break;
        double next_overlap = dot(krylov->shadow, krylov->residual, count);
        double memory = next_overlap / overlap * length / smoothing;
        if (!isfinite(memory))
            break;
        overlap = next_overlap;
        for (int64_t i = 0; i < count; i++)
            krylov->direction[i] =
                krylov->residual[i] + memory * (krylov->direction[i] - smoothing * krylov->turned[i]);
    }
    return iterations;
}
