#include "base/threads.h"

#include <pthreadpool.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/numbers.h"

// Each thread has a share of every loop, so that it tends to meet the data that it made in the last.
// A share is several ranges, which lets a fast core take work from a slow one.
enum { RANGES_PER_THREAD = 4, LEAST_RANGE_CYCLES = 8192, CACHE_LINE = 64 };

typedef struct share {
    _Alignas(CACHE_LINE) atomic_size_t taken;
} share;

struct tap_threads {
    pthreadpool_t pool;
    size_t count;
    share shares[];
};

typedef struct loop {
    tap_threads *threads;
    tap_task *task;
    const void *context;
    size_t count;
    size_t shares;
    size_t ranges; // in each share
} loop;

int tap_core_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

tap_status tap_threads_create(size_t count, tap_threads **threads) {
    // Every loop would wait for the threads that had no core.
    count = tap_min_size(count, (size_t)tap_core_count());
    tap_threads *made = aligned_alloc(CACHE_LINE, sizeof *made + count * sizeof(share));
    TAP_CHECK_ALLOC(made);
    made->pool = NULL;
    made->count = count;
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

// pthreadpool passes no thread index, so it is given one item for each worker.
static void work(void *argument, size_t worker) {
    const loop *l = argument;
    const size_t total = l->shares * l->ranges;
    for (size_t i = 0; i < l->shares; i++) {
        const size_t owner = (worker + i) % l->shares;
        atomic_size_t *taken = &l->threads->shares[owner].taken;
        for (size_t own; (own = atomic_fetch_add_explicit(taken, 1, memory_order_relaxed)) < l->ranges;) {
            const size_t range = owner * l->ranges + own;
            l->task(l->context, range * l->count / total, (range + 1) * l->count / total, worker);
        }
    }
}

void tap_parallel_for(tap_threads *threads, size_t count, size_t cost, tap_task *task,
                      const void *context) {
    const size_t worthwhile = count / tap_divide_up(LEAST_RANGE_CYCLES, tap_max_size(cost, 1));
    const size_t shares = tap_min_size(worthwhile, threads->count);
    if (shares < 2) {
        task(context, 0, count, 0);
        return;
    }
    loop l = {threads, task, context, count, shares, tap_min_size(worthwhile / shares, RANGES_PER_THREAD)};
    for (size_t i = 0; i < shares; i++) {
        atomic_store_explicit(&threads->shares[i].taken, 0, memory_order_relaxed);
    }
    pthreadpool_parallelize_1d(threads->pool, work, &l, shares, 0);
}
