#include "linalg/linalg.h"

#include <inttypes.h>
#include <math.h>

#include <lapacke.h>

#include "core/arithmetic.h"
#include "core/scope.h"
#include "tensor/autograd.h"
#include "tensor/blas.h"
#include "tensor/operations.h"

/* LAPACK counts its workspace in 32 bits. */
enum { MAX_SIDE = 20000 };

#define LAPACK_FUNCTION(name) ((__typeof__(LAPACKE_##name) *)blas_lapack_function("LAPACKE_" #name))

/* A packed float64 copy, for LAPACK to overwrite. */
static Tensor *working_copy(Tensor *tensor, const char *name) {
    if (autograd_tracks(&tensor, 1))
        return fail_null("this function has no gradient; detach() %s", name);
    Tensor *copy = tensor_clone(tensor_to(tensor, FLOAT64));
    for (int64_t i = 0, count = copy ? tensor_count(copy) : 0; i < count; i++)
        if (!isfinite(((const double *)copy->data)[i]))
            return fail_null("%s must be finite, got %g", name, ((const double *)copy->data)[i]);
    return copy;
}

static Tensor *working_matrix(Tensor *matrix, bool square) {
    const int64_t *size = matrix->shape.size;
    if (matrix->shape.rank != 2 || (square && size[0] != size[1]) || tensor_count(matrix) == 0)
        return fail_null("expected a %smatrix, got shape %s", square ? "square " : "", SHAPE_TEXT(matrix->shape));
    if (smaller(size[0], size[1]) > MAX_SIDE)
        return fail_null("the matrix may have at most %d rows or columns, got %s", MAX_SIDE, SHAPE_TEXT(matrix->shape));
    return working_copy(matrix, "the matrix");
}

static bool conclude(lapack_int status, const Tensor *matrix, Tensor *results[], int count) {
    if (status != 0)
        return fail(status > 0 ? "the decomposition did not converge" : "out of memory");
    for (int i = 0; i < count; i++)
        if (!(results[i] = tensor_to(results[i], matrix->dtype == FLOAT32 ? FLOAT32 : FLOAT64)))
            return false;
    return true;
}

static double largest_size(const Tensor *matrix) {
    double largest = 0;
    for (int64_t i = 0, count = tensor_count(matrix); i < count; i++)
        largest = fmax(largest, fabs(((const double *)matrix->data)[i]));
    return largest;
}

static bool check_symmetric(const Tensor *matrix) {
    const double *a = matrix->data, tolerance = 1e-4 * largest_size(matrix);
    for (int64_t i = 0, side = matrix->shape.size[0]; i < side; i++)
        for (int64_t j = 0; j < i; j++)
            if (fabs(a[i * side + j] - a[j * side + i]) > tolerance)
                return fail("the matrix must be symmetric, got %g and %g at row %" PRId64 ", column %" PRId64
                            " and its mirror",
                            a[i * side + j], a[j * side + i], i + 1, j + 1);
    return true;
}

bool linalg_eigh(Tensor *matrix, Tensor *results[2]) {
    Tensor *vectors = results[1] = working_matrix(matrix, true);
    if (!vectors || !check_symmetric(vectors))
        return false;
    lapack_int side = (lapack_int)matrix->shape.size[0];
    __auto_type dsyevd = LAPACK_FUNCTION(dsyevd);
    if (!dsyevd || !(results[0] = tensor_empty(FLOAT64, SHAPE(side))))
        return false;
    blas_enter();
    lapack_int status = dsyevd(LAPACK_ROW_MAJOR, 'V', 'L', side, vectors->data, side, results[0]->data);
    blas_leave();
    return conclude(status, matrix, results, 2);
}

bool linalg_svd(Tensor *matrix, Tensor *results[3]) {
    Tensor *copy = working_matrix(matrix, false);
    if (!copy)
        return false;
    lapack_int rows = (lapack_int)matrix->shape.size[0], columns = (lapack_int)matrix->shape.size[1];
    lapack_int rank = (lapack_int)smaller(rows, columns);
    results[0] = tensor_empty(FLOAT64, SHAPE(rows, rank));
    results[1] = tensor_empty(FLOAT64, SHAPE(rank));
    results[2] = tensor_empty(FLOAT64, SHAPE(rank, columns));
    __auto_type dgesdd = LAPACK_FUNCTION(dgesdd);
    if (!dgesdd || !results[0] || !results[1] || !results[2])
        return false;
    blas_enter();
    lapack_int status = dgesdd(LAPACK_ROW_MAJOR, 'S', rows, columns, copy->data, columns, results[1]->data,
                               results[0]->data, rank, results[2]->data, columns);
    blas_leave();
    return conclude(status, matrix, results, 3);
}

Tensor *linalg_solve(Tensor *matrix, Tensor *right) {
    Tensor *factors = working_matrix(matrix, true);
    if (!factors)
        return NULL;
    lapack_int side = (lapack_int)matrix->shape.size[0];
    if (right->shape.rank < 1 || right->shape.rank > 2 || right->shape.size[0] != side || tensor_count(right) == 0)
        return fail_null("the right side must have shape [%d] or [%d, columns], got %s", side, side,
                         SHAPE_TEXT(right->shape));
    Tensor *solution = working_copy(right, "the right side");
    lapack_int columns = (lapack_int)(tensor_count(right) / side), *pivots = scope_allocate(side, sizeof *pivots);
    __auto_type dgesv = LAPACK_FUNCTION(dgesv);
    if (!dgesv || !solution || !pivots)
        return NULL;
    blas_enter();
    lapack_int status = dgesv(LAPACK_ROW_MAJOR, side, columns, factors->data, side, pivots, solution->data, columns);
    blas_leave();
    if (status > 0)
        return fail_null("the matrix is singular");
    return conclude(status, matrix, &solution, 1) ? solution : NULL;
}
