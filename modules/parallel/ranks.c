#include "parallel/ranks.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/scope.h"
#include "random/stream.h"

/* Open MPI's binary interface: a handle is the address of a symbol, and these are its constants. */
typedef void *Handle;
#define IN_PLACE ((void *)1)
enum { THREAD_FUNNELED = 1, ANY_SOURCE = -1, TAG = 1 };

static struct {
    int own, count;
    bool started, finished;
    int (*initialise)(int *, char ***, int, int *);
    int (*rank_in)(Handle, int *);
    int (*size_of)(Handle, int *);
    int (*finalise)(void);
    int (*end_all)(Handle, int);
    int (*broadcast)(void *, int, Handle, int, Handle);
    int (*all_reduce)(const void *, void *, int, Handle, Handle, Handle);
    int (*all_gather)(const void *, int, Handle, void *, const int *, const int *, Handle, Handle);
    int (*send)(const void *, int, Handle, int, int, Handle);
    int (*probe)(int, int, Handle, int *, void *);
    int (*receive)(void *, int, Handle, int, int, Handle, void *);
    Handle world, types[DTYPE_COUNT], reductions[3];
} mpi = {.count = 1};

static void read_environment(void) {
    const char *own = getenv("OMPI_COMM_WORLD_RANK"), *count = getenv("OMPI_COMM_WORLD_SIZE");
    long rank = own ? strtol(own, NULL, 10) : 0, size = count ? strtol(count, NULL, 10) : 1;
    /* A child inherits the variables of `mpirun`, and this one with them. */
    if (getenv("SOJOURN_ALONE") || rank < 0 || rank >= size || size < 2 || size > INT_MAX)
        return;
    setenv("SOJOURN_ALONE", "1", true);
    mpi.own = (int)rank;
    mpi.count = (int)size;
}

int ranks_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_environment);
    return mpi.count;
}

int ranks_own(void) { return ranks_count() > 1 ? mpi.own : 0; }

static bool load(void) {
    const struct {
        const char *name;
        void *slot;
    } symbols[] = {
        {"MPI_Init_thread", &mpi.initialise},
        {"MPI_Comm_rank", &mpi.rank_in},
        {"MPI_Comm_size", &mpi.size_of},
        {"MPI_Finalize", &mpi.finalise},
        {"MPI_Abort", &mpi.end_all},
        {"MPI_Bcast", &mpi.broadcast},
        {"MPI_Allreduce", &mpi.all_reduce},
        {"MPI_Allgatherv", &mpi.all_gather},
        {"MPI_Send", &mpi.send},
        {"MPI_Iprobe", &mpi.probe},
        {"MPI_Recv", &mpi.receive},
        {"ompi_mpi_comm_world", &mpi.world},
        {"ompi_mpi_uint8_t", &mpi.types[BOOL]},
        {"ompi_mpi_int64_t", &mpi.types[INT64]},
        {"ompi_mpi_float", &mpi.types[FLOAT32]},
        {"ompi_mpi_double", &mpi.types[FLOAT64]},
        {"ompi_mpi_op_sum", &mpi.reductions[REDUCE_SUM]},
        {"ompi_mpi_op_max", &mpi.reductions[REDUCE_MAX]},
        {"ompi_mpi_op_min", &mpi.reductions[REDUCE_MIN]},
    };
    void *library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
    for (size_t i = 0; library && i < sizeof symbols / sizeof *symbols; i++)
        if (!(*(void **)symbols[i].slot = dlsym(library, symbols[i].name)))
            library = NULL;
    return library || fail("cannot load Open MPI (Debian's libopenmpi3): %s", dlerror());
}

/* The library of another Open MPI than `mpirun`'s may start without complaint, with each rank in a world of its own. */
static bool check_world(void) {
    int own = 0, count = 0;
    mpi.rank_in(mpi.world, &own);
    mpi.size_of(mpi.world, &count);
    if (own == mpi.own && count == mpi.count)
        return true;
    Dl_info library = {.dli_fname = "libmpi"};
    dladdr(mpi.world, &library);
    return fail("%s takes this process for rank %d of %d, so it belongs to another Open MPI than this mpirun; put the "
                "folder of mpirun's own library in LD_LIBRARY_PATH",
                library.dli_fname, own + 1, count);
}

/* Open MPI's own failures end the job, so its calls need no checks. */
static bool start(void) {
    if (gettid() != getpid())
        return fail("only the main thread can exchange with other ranks");
    if (mpi.finished)
        return fail("this rank has finished");
    int provided = 0;
    if (!mpi.started && load())
        mpi.started = mpi.initialise(NULL, NULL, THREAD_FUNNELED, &provided) == 0 || fail("Open MPI did not start");
    return mpi.started && check_world();
}

/* Checks that every rank is at the same exchange. */
static bool agree(const char *exchange, const Tensor *tensor, int detail) {
    if (!start())
        return false;
    uint64_t key = key_with_text(key_with_integer(tensor ? tensor->dtype : 0, detail), exchange);
    for (int i = 0; tensor && i < tensor->shape.rank; i++)
        key = key_with_integer(key, tensor->shape.size[i]);
    int64_t extremes[2] = {(int64_t)(key >> 1), -(int64_t)(key >> 1)};
    mpi.all_reduce(IN_PLACE, extremes, 2, mpi.types[INT64], mpi.reductions[REDUCE_MAX], mpi.world);
    if (extremes[0] != -extremes[1])
        return fail("the ranks are out of step: this one is at %s%s, and another is not", exchange,
                    tensor ? SHAPE_TEXT(tensor->shape) : "");
    return !tensor || tensor_count(tensor) <= INT_MAX || fail("the tensor is too large to exchange");
}

bool ranks_broadcast(Tensor *tensor, int root) {
    if (!agree("broadcast", tensor, root))
        return false;
    mpi.broadcast(tensor->data, (int)tensor_count(tensor), mpi.types[tensor->dtype], root, mpi.world);
    return true;
}

bool ranks_all_reduce(Tensor *tensor, Reduction reduction) {
    if (!agree("all_reduce", tensor, (int)reduction))
        return false;
    mpi.all_reduce(IN_PLACE, tensor->data, (int)tensor_count(tensor), mpi.types[tensor->dtype],
                   mpi.reductions[reduction], mpi.world);
    return true;
}

char *ranks_gather(const char *bytes, int64_t size, int64_t *sizes) {
    int *counts = scope_allocate(2 * (int64_t)mpi.count, sizeof *counts);
    if (!counts || !agree("gather", NULL, 0))
        return NULL;
    for (int rank = 0; rank < mpi.count; rank++)
        sizes[rank] = rank == mpi.own ? size : 0;
    mpi.all_reduce(IN_PLACE, sizes, mpi.count, mpi.types[INT64], mpi.reductions[REDUCE_SUM], mpi.world);
    int *starts = counts + mpi.count;
    int64_t total = 0;
    for (int rank = 0; rank < mpi.count; total += sizes[rank++]) {
        if (total + sizes[rank] > INT_MAX)
            return fail_null("the ranks can gather at most 2 GiB");
        counts[rank] = (int)sizes[rank];
        starts[rank] = (int)total;
    }
    char *gathered = scope_allocate(total, 1);
    if (gathered)
        mpi.all_gather(bytes, (int)size, mpi.types[BOOL], gathered, counts, starts, mpi.types[BOOL], mpi.world);
    return gathered;
}

bool ranks_send(int receiver, int64_t number) {
    return start() && mpi.send((int64_t[]){mpi.own, number}, 2, mpi.types[INT64], receiver, TAG, mpi.world) == 0;
}

bool ranks_poll(int *sender, int64_t *number) {
    int waiting = 0;
    int64_t message[2] = {-1, 0};
    if (!start())
        return false;
    mpi.probe(ANY_SOURCE, TAG, mpi.world, &waiting, NULL);
    if (waiting)
        mpi.receive(message, 2, mpi.types[INT64], ANY_SOURCE, TAG, mpi.world, NULL);
    *sender = (int)message[0];
    *number = message[1];
    return true;
}

bool ranks_finish(void) {
    if (mpi.count == 1 || mpi.finished)
        return true;
    /* A rank that has made no exchange joins too, as another may be waiting at its first. If it cannot, nor can that.
     */
    if (start() && !agree("its end", NULL, 0))
        return false;
    if (mpi.started)
        mpi.finalise();
    mpi.finished = true;
    return true;
}

void ranks_abort(int status) {
    if (mpi.started && !mpi.finished)
        mpi.end_all(mpi.world, status);
}
