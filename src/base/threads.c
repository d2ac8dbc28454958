#include "base/threads.h"

#include <pthreadpool.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/numbers.h"

// Several ranges for each thread let a fast core take work from a slow one.
enum { RANGES_PER_THREAD = 4, LEAST_RANGE_CYCLES = 8192 };

struct tap_threads {
    pthreadpool_t pool;
    size_t count;
    uint32_t flags;
};

typedef struct loop {
    tap_task *task;
    const void *context;
    size_t count;
    size_t ranges;
    atomic_size_t next;
} loop;

int tap_core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

tap_status tap_threads_create(size_t count, tap_threads **threads) {
    tap_threads *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    made->count = count;
    // A spinning worker would keep a core from one that has work to do.
    made->flags = count > (size_t)tap_core_count() ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0;
    if (count > 1) {
        made->pool = pthreadpool_create(count);
        if (!made->pool) {
            free(made);
            return tap_fail(TAP_OUT_OF_MEMORY, "cannot start %zu threads; ask for fewer", count);
        }
    }
    *threads = made;
    return NULL;
}

void tap_threads_free(tap_threads *threads) {
    if (threads) {
        pthreadpool_destroy(threads->pool);
        free(threads);
    }
}

size_t tap_threads_count(const tap_threads *threads) {
    return threads->count;
}

// pthreadpool passes no thread index, so it is given one item per worker, and each of those pulls
// ranges from a shared counter.
static void work(void *argument, size_t worker) {
    loop *shared = argument;
    for (;;) {
        const size_t range = atomic_fetch_add_explicit(&shared->next, 1, memory_order_relaxed);
        if (range >= shared->ranges) {
            return;
        }
        shared->task(shared->context, range * shared->count / shared->ranges,
                     (range + 1) * shared->count / shared->ranges, worker);
    }
}

void tap_parallel_for(tap_threads *threads, size_t count, size_t cost, tap_task *task,
                      const void *context) {
    const size_t worthwhile = count / tap_divide_up(LEAST_RANGE_CYCLES, tap_max_size(cost, 1));
    const size_t ranges = tap_min_size(worthwhile, RANGES_PER_THREAD * threads->count);
    if (!threads->pool || ranges < 2) {
        task(context, 0, count, 0);
        return;
    }
    loop shared = {.task = task, .context = context, .count = count, .ranges = ranges};
    pthreadpool_parallelize_1d(threads->pool, work, &shared, threads->count, threads->flags);
}
