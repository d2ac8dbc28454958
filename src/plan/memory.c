#include "plan/memory.h"

#include <string.h>

#include "base/numbers.h"

// Beyond this many gaps the smallest is forgotten, which keeps planning linear in the graph.
enum { MOST_GAPS = 64 };

typedef struct gap {
    size_t begin;
    size_t end;
} gap;

typedef struct heap {
    gap gaps[MOST_GAPS + 1]; // in address order, none touching
    size_t gap_count;
    size_t size;
} heap;

static void remove_gap(heap *h, size_t index) {
    memmove(&h->gaps[index], &h->gaps[index + 1], (--h->gap_count - index) * sizeof(gap));
}

// The smallest gap of at least `bytes`, or gap_count.
static size_t best_fit(const heap *h, size_t bytes) {
    size_t best = h->gap_count;
    size_t best_size = SIZE_MAX;
    for (size_t i = 0; i < h->gap_count; i++) {
        const size_t size = h->gaps[i].end - h->gaps[i].begin;
        if (size >= bytes && size < best_size) {
            best = i;
            best_size = size;
        }
    }
    return best;
}

static size_t take(heap *h, size_t bytes) {
    size_t index = best_fit(h, bytes);
    if (index == h->gap_count) {
        // Nothing fits, so the heap grows, from the last gap if that is at its end.
        if (index && h->gaps[index - 1].end == h->size) {
            index--;
        } else {
            h->gaps[h->gap_count++] = (gap){h->size, h->size};
        }
        h->size = h->gaps[index].end = h->gaps[index].begin + bytes;
    }
    const size_t offset = h->gaps[index].begin;
    h->gaps[index].begin += bytes;
    if (h->gaps[index].begin == h->gaps[index].end) {
        remove_gap(h, index);
    }
    return offset;
}

static void give_back(heap *h, gap freed) {
    size_t index = 0;
    while (index < h->gap_count && h->gaps[index].end < freed.begin) {
        index++;
    }
    while (index < h->gap_count && h->gaps[index].begin <= freed.end) {
        freed.begin = tap_min_size(freed.begin, h->gaps[index].begin);
        freed.end = tap_max_size(freed.end, h->gaps[index].end);
        remove_gap(h, index);
    }
    memmove(&h->gaps[index + 1], &h->gaps[index], (h->gap_count++ - index) * sizeof(gap));
    h->gaps[index] = freed;
    if (h->gap_count > MOST_GAPS) {
        remove_gap(h, best_fit(h, 0));
    }
}

tap_status tap_plan_memory(tap_lifetime *lifetimes, size_t count, size_t step_count,
                           tap_arena *arena, size_t *total) {
    // Each step has two linked lists: the buffers first used there, and those last used there.
    // Indices are stored plus one.
    size_t *births = TAP_NEW(arena, size_t, 2 * step_count);
    size_t *next_birth = TAP_NEW(arena, size_t, 2 * count);
    TAP_CHECK_ALLOC(births && next_birth);
    size_t *deaths = births + step_count;
    size_t *next_death = next_birth + count;
    for (size_t i = count; i-- > 0;) {
        tap_lifetime *life = &lifetimes[i];
        if (life->bytes) {
            life->bytes = tap_round_up(life->bytes, TAP_DATA_ALIGNMENT);
            next_birth[i] = births[life->first];
            next_death[i] = deaths[life->last];
            births[life->first] = deaths[life->last] = i + 1;
        }
    }
    heap h = {.size = 0};
    for (size_t step = 0; step < step_count; step++) {
        for (size_t i = births[step]; i; i = next_birth[i - 1]) {
            lifetimes[i - 1].offset = take(&h, lifetimes[i - 1].bytes);
        }
        for (size_t i = deaths[step]; i; i = next_death[i - 1]) {
            const tap_lifetime *life = &lifetimes[i - 1];
            give_back(&h, (gap){life->offset, life->offset + life->bytes});
        }
    }
    *total = h.size;
    return NULL;
}
