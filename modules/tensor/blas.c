#include "tensor/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cblas.h>

#include "core/arithmetic.h"

static struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    int (*threads)(void);
    bool serial;
    char problem[256];
} blas;

static pthread_mutex_t serial_lock = PTHREAD_MUTEX_INITIALIZER;

/* The thread count is read from the environment while the library loads; child processes should not inherit it. */
static void *open_with_one_thread(const char *name) {
    static const char variable[] = "OPENBLAS_NUM_THREADS";
    const char *setting = getenv(variable);
    char *before = setting ? strdup(setting) : NULL;
    setenv(variable, "1", true);
    void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    if (before)
        setenv(variable, before, true);
    else
        unsetenv(variable);
    free(before);
    return library;
}

static void load(void) {
    void *library = open_with_one_thread("libopenblas.so.0");
    void (*set_threads)(int) = library ? dlsym(library, "openblas_set_num_threads") : NULL;
    int (*parallel)(void) = library ? dlsym(library, "openblas_get_parallel") : NULL;
    if (!set_threads || !parallel) {
        snprintf(blas.problem, sizeof blas.problem, "%s", dlerror());
        return;
    }
    set_threads(1); /* in case something else loaded it first */
    blas.serial = parallel() == 0;
    blas.threads = dlsym(library, "openblas_get_num_threads");
    blas.sgemm = dlsym(library, "cblas_sgemm");
    blas.dgemm = dlsym(library, "cblas_dgemm");
}

bool blas_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return (blas.threads && blas.sgemm && blas.dgemm) ||
           fail("cannot load OpenBLAS (Debian's libopenblas0): %s", blas.problem);
}

int blas_threads(void) { return blas.threads(); }

void *blas_lapack_function(const char *name) {
    if (!blas_load())
        return NULL;
    void *library = dlopen("liblapacke.so.3", RTLD_LAZY);
    void *function = library ? dlsym(library, name) : NULL;
    return function ? function : fail_null("cannot load LAPACKE (Debian's liblapacke): %s", dlerror());
}

void blas_enter(void) {
    if (blas.serial)
        pthread_mutex_lock(&serial_lock);
}

void blas_leave(void) {
    if (blas.serial)
        pthread_mutex_unlock(&serial_lock);
}

typedef struct {
    CBLAS_TRANSPOSE transposed;
    int leading;
} Layout;

static Layout layout_of(Matrix matrix, int64_t rows, int64_t columns) {
    if (matrix.column_step == 1 && (rows == 1 || matrix.row_step >= columns))
        return (Layout){CblasNoTrans, (int)larger(1, larger(matrix.row_step, columns))};
    return (Layout){CblasTrans, (int)larger(1, larger(matrix.column_step, rows))};
}

void blas_product(DType dtype, const Product *p) {
    for (int64_t i = 0; p->bias && i < p->rows; i++)
        memcpy(offset_by(p->out, dtype, i * p->out_step), p->bias, (size_t)(p->columns * dtype_size(dtype)));
    Layout left = layout_of(p->left, p->rows, p->depth), right = layout_of(p->right, p->depth, p->columns);
    int rows = (int)p->rows, columns = (int)p->columns, depth = (int)p->depth, out_step = (int)larger(1, p->out_step);
    float kept = p->accumulate || p->bias ? 1 : 0;
    blas_enter();
    if (dtype == FLOAT32)
        blas.sgemm(CblasRowMajor, left.transposed, right.transposed, rows, columns, depth, 1, p->left.data,
                   left.leading, p->right.data, right.leading, kept, p->out, out_step);
    else
        blas.dgemm(CblasRowMajor, left.transposed, right.transposed, rows, columns, depth, 1, p->left.data,
                   left.leading, p->right.data, right.leading, kept, p->out, out_step);
    blas_leave();
}
