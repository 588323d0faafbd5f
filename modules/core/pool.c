#include "core/pool.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "core/arithmetic.h"
#include "core/cgroup.h"
#include "core/clock.h"

/* Waking a sleeping thread takes tens of microseconds, so a helper looks for more work this long before it sleeps. */
#define SPIN_SECONDS 200e-6

/* Below about 20 microseconds of work, handing over costs more than it saves. */
#define MIN_SHARED_WORK 1e6

typedef struct {
    Task *task;
    void *context;
    int64_t count;
    int width;
    _Atomic int64_t front, back, claimed;
} Job;

static struct {
    pthread_mutex_t owner; /* held while a job runs; a second caller works alone */
    pthread_mutex_t lock;  /* guards sleeping */
    pthread_cond_t wake;
    _Atomic(Job *) job;
    atomic_uint generation;
    atomic_int inside, sleeping, threads;
    int helpers;
} pool = {.owner = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

/* The caller takes tasks from the front and helpers from the back, so that in successive jobs over the same rows
 * each tends to find its own rows in its cache. */
static void work_on(Job *job, int thread) {
    while (atomic_fetch_add(&job->claimed, 1) < job->count) {
        int64_t task = thread == 0 ? atomic_fetch_add(&job->front, 1) : atomic_fetch_sub(&job->back, 1);
        job->task(job->context, task, thread);
    }
}

static void await_job(unsigned seen) {
    /* Yielding gives the core away at once when another process wants it. */
    for (double until = clock_wall() + SPIN_SECONDS; clock_wall() < until; sched_yield())
        if (pool.generation != seen)
            return;
    pthread_mutex_lock(&pool.lock);
    pool.sleeping++;
    while (pool.generation == seen)
        pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleeping--;
    pthread_mutex_unlock(&pool.lock);
}

static void *help(void *argument) {
    int thread = *(const int *)argument;
    for (;;) {
        unsigned seen = pool.generation;
        pool.inside++;
        Job *job = pool.job;
        if (job && thread < job->width)
            work_on(job, thread);
        pool.inside--;
        await_job(seen);
    }
    return NULL;
}

static void start_helpers(int count) {
    static int numbers[POOL_MAX_THREADS];
    sigset_t all, before; /* signals are for the thread that runs Lua */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool.helpers < count) {
        pthread_t thread;
        numbers[pool.helpers] = pool.helpers + 1;
        if (pthread_create(&thread, NULL, help, &numbers[pool.helpers]) != 0)
            break; /* fewer threads give the same results */
        pthread_detach(thread);
        pool.helpers++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pool_run(Task *task, void *context, int64_t count, int width) {
    if (width <= 1 || pthread_mutex_trylock(&pool.owner) != 0) {
        for (int64_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    if (pool.helpers < width - 1)
        start_helpers(width - 1);
    Job job = {.task = task, .context = context, .count = count, .width = width, .back = count - 1};
    pool.job = &job;
    pool.generation++;
    if (pool.sleeping > 0) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.lock);
    }
    work_on(&job, 0);
    pool.job = NULL; /* a helper that comes late finds nothing, and is not waited for */
    while (pool.inside > 0)
        sched_yield();
    pthread_mutex_unlock(&pool.owner);
}

typedef struct {
    Range *range;
    void *context;
    int64_t count, parts;
} Ranges;

static void run_part(void *context, int64_t part, int thread) {
    (void)thread;
    const Ranges *ranges = context;
    ranges->range(ranges->context, part * ranges->count / ranges->parts, (part + 1) * ranges->count / ranges->parts);
}

void pool_run_ranges(Range *range, void *context, int64_t count, double work) {
    enum { PARTS_OF_A_THREAD = 8 }; /* items differ in their work */
    const int width = pool_width(count, work);
    Ranges ranges = {range, context, count, width > 1 ? smaller(count, (int64_t)PARTS_OF_A_THREAD * width) : 1};
    pool_run(run_part, &ranges, ranges.parts, width);
}

int pool_width(int64_t count, double work) {
    return work < MIN_SHARED_WORK ? 1 : (int)larger(1, smaller(count, pool_threads()));
}

void pool_forget_helpers(void) {
    pool.helpers = 0;
    pool.inside = pool.sleeping = 0;
    pthread_mutex_init(&pool.owner, NULL);
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

void pool_set_threads(int threads) { pool.threads = threads; }

int pool_threads(void) {
    if (pool.threads == 0)
        pool.threads = pool_available_cores();
    return pool.threads;
}

int pool_available_cores(void) {
    int64_t cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cores = CPU_COUNT(&allowed);
#endif
    double quota = ceil(cgroup_limits("").cores);
    return (int)larger(1, smaller(cores, (int64_t)fmin(quota, POOL_MAX_THREADS)));
}
