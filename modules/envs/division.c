#include "envs/division.h"

#include <stdatomic.h>
#include <stdio.h>

#include "core/arithmetic.h"
#include "core/clock.h"
#include "core/pool.h"
#include "core/scope.h"

static _Atomic double threshold = DIVISION_THRESHOLD;

/* The weight of the latest step in a batch's pace. */
static const double RECENCY = 0.1;

typedef struct {
    double seconds;
    char problem[1024]; /* a reason belongs to the thread that has recorded it */
} Part;

typedef struct {
    Stretch *stretch;
    void *work;
    int64_t copies, count;
    Part *parts;
} Parts;

static void run_part(void *context, int64_t index, int thread) {
    (void)thread;
    const Parts *all = context;
    Part *part = &all->parts[index];
    const double started = clock_wall();
    const bool succeeded =
        all->stretch(all->work, index * all->copies / all->count, (index + 1) * all->copies / all->count);
    part->problem[0] = '\0';
    if (!succeeded)
        snprintf(part->problem, sizeof part->problem, "%s", failure_message());
    part->seconds = clock_wall() - started;
}

static bool divide(void *context, Stretch *stretch, void *work, int64_t copies) {
    Batch *batch = context;
    const int64_t count = batch->pace >= threshold ? smaller(copies, pool_threads()) : 1;
    Parts all = {stretch, work, copies, count, scope_allocate(count, sizeof(Part))};
    if (!all.parts)
        return false;
    pool_run(run_part, &all, count, (int)count);
    batch->pace *= 1 - RECENCY;
    for (int64_t i = 0; i < count; i++) {
        if (all.parts[i].problem[0])
            return fail("%s", all.parts[i].problem);
        batch->pace += RECENCY * all.parts[i].seconds;
    }
    return true;
}

void division_set_threshold(double seconds) { threshold = seconds; }

Division division_on_pool(Batch *batch) {
    return pool_threads() > 1 && batch->simulator->env.concurrent ? (Division){divide, batch} : (Division){0};
}
