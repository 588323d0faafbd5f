#include "tensor/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cblas.h>

#include "core/arithmetic.h"
#include "core/pool.h"

/* The largest that OpenBLAS uses, with a margin. Buffers after the first leave most of the room to tensors. */
enum { BUFFER_BYTES = 130 << 20, ROOM_FOR_EACH_FURTHER = 8 };

static struct {
    __typeof__(cblas_sgemm) *sgemm;
    __typeof__(cblas_dgemm) *dgemm;
    int (*threads)(void);
    void (*set_own_threads)(int); /* only in the OpenMP build, which has a count for each calling thread */
    sem_t places;                 /* for callers inside the library */
} blas;

/* The thread count is read from the environment while the library loads, from one variable or the other according to
 * the build. Child processes should not inherit it. */
static void *open_with_one_thread(const char *name) {
    static const char *const variables[2] = {"OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"};
    char *before[2];
    for (int i = 0; i < 2; i++) {
        const char *setting = getenv(variables[i]);
        before[i] = setting ? strdup(setting) : NULL;
        setenv(variables[i], "1", true);
    }
    void *library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
    for (int i = 0; i < 2; i++) {
        if (before[i])
            setenv(variables[i], before[i], true);
        else
            unsetenv(variables[i]);
        free(before[i]);
    }
    return library;
}

/* A build has buffers for only so many callers at once. A serial one names no number, and is safe for one. */
static int most_callers(const char *configuration) {
    static const char label[] = "MAX_THREADS=";
    const char *found = strstr(configuration, label);
    return found ? (int)larger(1, smaller(strtol(found + strlen(label), NULL, 10), POOL_MAX_THREADS)) : 1;
}

static bool is_memory_limited(void) {
    struct rlimit addresses, data;
    return getrlimit(RLIMIT_AS, &addresses) == 0 && getrlimit(RLIMIT_DATA, &data) == 0 &&
           (addresses.rlim_cur != RLIM_INFINITY || data.rlim_cur != RLIM_INFINITY);
}

static bool has_room_for(int buffers) {
    size_t bytes = (size_t)buffers * BUFFER_BYTES;
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/* OpenBLAS maps a buffer for each caller that is inside it, keeps them, and tries for ever when it cannot get one. So
 * under a limit they are mapped now, and no more callers are let in. Returns their number. */
static int reserve_buffers(void *library, int wanted) {
    void *(*take)(int) = dlsym(library, "blas_memory_alloc"), *buffers[POOL_MAX_THREADS];
    void (*give_back)(void *) = dlsym(library, "blas_memory_free");
    if (!take || !give_back)
        return has_room_for(1);
    int count = 0;
    while (count < wanted && has_room_for(1 + ROOM_FOR_EACH_FURTHER * count))
        buffers[count++] = take(0);
    for (int i = 0; i < count; i++)
        give_back(buffers[i]);
    return count;
}

static bool load(void) {
    const bool is_limited = is_memory_limited();
    const char *advice = "out of memory: OpenBLAS, for large products and sojourn.linalg, needs about 180 MiB of "
                         "address space; raise ulimit -v";
    void *library = open_with_one_thread("libopenblas.so.0");
    if (!library && is_limited && !has_room_for(1))
        return fail("%s", advice);
    void (*set_threads)(int) = library ? dlsym(library, "openblas_set_num_threads") : NULL;
    char *(*configuration)(void) = set_threads ? dlsym(library, "openblas_get_config") : NULL;
    if (!configuration || !(blas.threads = dlsym(library, "openblas_get_num_threads")) ||
        !(blas.sgemm = dlsym(library, "cblas_sgemm")) || !(blas.dgemm = dlsym(library, "cblas_dgemm")))
        return fail("cannot load OpenBLAS (Debian's libopenblas0): %s", dlerror());
    set_threads(1); /* in case something else loaded it first */
    blas.set_own_threads = dlsym(library, "omp_set_num_threads");
    int callers = most_callers(configuration());
    if (is_limited)
        callers = reserve_buffers(library, (int)smaller(callers, pool_available_cores()));
    return (callers > 0 && sem_init(&blas.places, false, (unsigned)callers) == 0) || fail("%s", advice);
}

bool blas_load(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static atomic_bool is_loaded;
    if (is_loaded)
        return true;
    pthread_mutex_lock(&lock);
    bool succeeded = is_loaded || load();
    is_loaded = succeeded;
    pthread_mutex_unlock(&lock);
    return succeeded;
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
    while (sem_wait(&blas.places) != 0)
        continue; /* a signal */
    if (blas.set_own_threads)
        blas.set_own_threads(1);
}

void blas_leave(void) { sem_post(&blas.places); }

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
