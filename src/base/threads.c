// A loop is over when its work is done, not when every thread has looked at it. So a thread that
// is asleep, or whose core is busy with another program, costs only the work that it does not do.

#include "base/threads.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/numbers.h"
#include "os/clock.h"
#include "os/fork.h"
#include "os/memory.h"
#include "os/thread.h"

// Each thread has a share of every loop, so that it tends to meet the data that it made in the
// last. A share is several ranges, which lets a fast core take work from a slow one.
enum { RANGES_PER_SHARE = 4, LEAST_RANGE_CYCLES = 4096, CACHE_LINE = TAP_DATA_ALIGNMENT };

// A waiting thread spins, then offers its core to others, and in the end sleeps.
enum { SPINS_BETWEEN_YIELDS = 256 };
#define SECONDS_BEFORE_SLEEP 1e-3

typedef struct loop {
    tap_task *task;
    const void *context;
    size_t count;
    size_t shares;
    size_t ranges; // in each share
} loop;

typedef struct member {
    _Alignas(CACHE_LINE) atomic_size_t taken; // the ranges of its share
    tap_threads *threads;
    tap_thread thread;
} member;

struct tap_threads {
    // Odd while a loop is open. `current` changes only while it is even and there is no visitor.
    _Alignas(CACHE_LINE) atomic_size_t epoch;
    loop current;
    atomic_bool is_ending;
    _Alignas(CACHE_LINE) atomic_size_t visitors;
    _Alignas(CACHE_LINE) atomic_size_t sleepers;
    size_t count;
    uint64_t generation; // of the process that has the threads; a forked child works alone
    tap_mutex lock;
    tap_condition wake;
    member members[]; // the first is the caller
};

// Returns whether it yielded.
static bool relax(size_t spins) {
    if (spins % SPINS_BETWEEN_YIELDS == 0) {
        tap_thread_yield();
        return true;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
    return false;
}

static void take_ranges(tap_threads *threads, size_t worker) {
    const loop l = threads->current;
    const size_t total = l.shares * l.ranges;
    for (size_t i = 0; i < l.shares; i++) {
        const size_t owner = (worker + i) % l.shares;
        atomic_size_t *taken = &threads->members[owner].taken;
        while (atomic_load_explicit(taken, memory_order_relaxed) < l.ranges) {
            const size_t own = atomic_fetch_add_explicit(taken, 1, memory_order_relaxed);
            const size_t range = owner * l.ranges + own;
            if (own < l.ranges) {
                l.task(l.context, range * l.count / total, (range + 1) * l.count / total, worker);
            }
        }
    }
}

static size_t await_change(tap_threads *threads, size_t seen) {
    const double start = tap_now();
    for (size_t spins = 1; threads->epoch == seen; spins++) {
        if (relax(spins) && tap_now() - start > SECONDS_BEFORE_SLEEP) {
            tap_mutex_lock(&threads->lock);
            threads->sleepers++;
            while (threads->epoch == seen) {
                tap_condition_wait(&threads->wake, &threads->lock);
            }
            threads->sleepers--;
            tap_mutex_unlock(&threads->lock);
        }
    }
    return threads->epoch;
}

static void *serve(void *argument) {
    member *self = argument;
    tap_threads *threads = self->threads;
    for (size_t seen = 0; !threads->is_ending;) {
        seen = await_change(threads, seen);
        if (seen % 2) {
            threads->visitors++;
            if (threads->epoch == seen) {
                take_ranges(threads, (size_t)(self - threads->members));
            }
            threads->visitors--;
        }
    }
    return NULL;
}

static void advance(tap_threads *threads, size_t steps) {
    threads->epoch += steps;
    if (threads->sleepers) {
        tap_mutex_lock(&threads->lock);
        tap_condition_broadcast(&threads->wake);
        tap_mutex_unlock(&threads->lock);
    }
}

tap_status tap_threads_create(size_t count, tap_threads **threads) {
    TAP_REQUIRE(count > 0 && count <= TAP_MAX_THREADS,
                "cannot use %zu threads; choose from 1 to %d", count, TAP_MAX_THREADS);
    count = tap_min_size(count, (size_t)tap_core_count());
    const size_t bytes = sizeof(tap_threads) + count * sizeof(member);
    tap_threads *made = tap_allocate_data(bytes);
    TAP_CHECK_ALLOC(made);
    memset(made, 0, bytes);
    made->generation = tap_process_generation();
    for (made->count = 1; made->count < count; made->count++) {
        member *added = &made->members[made->count];
        added->threads = made;
        if (!tap_thread_start(&added->thread, serve, added)) {
            tap_threads_free(made);
            return tap_fail(TAP_OUT_OF_MEMORY, "cannot start %zu threads; ask for fewer", count);
        }
    }
    *threads = made;
    return NULL;
}

void tap_threads_free(tap_threads *threads) {
    if (!threads || threads->generation != tap_process_generation()) {
        tap_free_data(threads);
        return;
    }
    threads->is_ending = true;
    advance(threads, 2);
    for (size_t i = 1; i < threads->count; i++) {
        tap_thread_join(&threads->members[i].thread);
    }
    tap_free_data(threads);
}

size_t tap_threads_count(const tap_threads *threads) {
    return threads->count;
}

void tap_parallel_for(tap_threads *threads, size_t count, size_t cost, tap_task *task,
                      const void *context) {
    const size_t worthwhile = count / tap_divide_up(LEAST_RANGE_CYCLES, tap_max_size(cost, 1));
    const size_t shares = tap_min_size(worthwhile, threads->count);
    if (shares < 2 || threads->generation != tap_process_generation()) {
        task(context, 0, count, 0);
        return;
    }
    threads->current =
        (loop){task, context, count, shares, tap_min_size(worthwhile / shares, RANGES_PER_SHARE)};
    for (size_t i = 0; i < shares; i++) {
        atomic_store_explicit(&threads->members[i].taken, 0, memory_order_relaxed);
    }
    advance(threads, 1);
    take_ranges(threads, 0);
    threads->epoch++;
    for (size_t spins = 1; threads->visitors; spins++) {
        relax(spins);
    }
}
