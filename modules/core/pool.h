/* The thread pool.
 *
 * Callers cut their work into tasks by shapes alone and combine the tasks' results in a fixed order. Which thread
 * runs a task then makes no difference to any bit. */
#pragma once

#include <stdint.h>

enum { POOL_MAX_THREADS = 256 };

/* Must not allocate from a scope. `thread` is below `pool_width(count)` and picks a scratch area. */
typedef void Task(void *context, int64_t task, int thread);

/* Runs tasks 0 to count - 1 on at most `width` threads, the caller among them, and returns when all are done. */
void pool_run(Task *task, void *context, int64_t count, int width);

/* Work on the items from `first` to before `end`, where each item's result is its own. */
typedef void Range(void *context, int64_t first, int64_t end);

/* Runs it on `count` items, in as many parts as suit `work` multiply-adds in all. */
void pool_run_ranges(Range *range, void *context, int64_t count, double work);

/* How many threads are worth using for `count` tasks of `work` multiply-adds in all. */
int pool_width(int64_t count, double work);

/* For the child of a fork, which has none of its parent's threads. */
void pool_forget_helpers(void);

void pool_set_threads(int threads);
int pool_threads(void);

/* The cores that this process may use, by its affinity mask and its cgroups' quotas. */
int pool_available_cores(void);
