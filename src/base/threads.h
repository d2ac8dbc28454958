// One parallel loop over a fixed set of threads.

#ifndef TAP_BASE_THREADS_H
#define TAP_BASE_THREADS_H

#include "base/status.h"

#define TAP_MAX_THREADS 256

// Does the items from `begin` up to `end`. `worker` is below the thread count, and no two tasks
// run at once with the same one.
typedef void tap_task(const void *context, size_t begin, size_t end, size_t worker);

size_t tap_threads_count(const tap_threads *threads);

// Shares `count` items among the threads, and returns when all are done. `cost` is roughly the
// cycles that one item takes; work too small to repay waking the threads stays on this one.
// Allocates nothing.
void tap_parallel_for(tap_threads *threads, size_t count, size_t cost, tap_task *task,
                      const void *context);

#endif
