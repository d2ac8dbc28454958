#include "plan/cache.h"

#include <stdlib.h>
#include <string.h>

typedef struct tap_cache_entry {
    tap_plan *plan;
    size_t bytes;
    tap_plan_shelf *shelf;
    struct tap_cache_entry *next_on_shelf;
    struct tap_cache_entry *newer;
    struct tap_cache_entry *older;
    size_t key_words;
    int64_t key[];
} entry;

static size_t value_words(const tap_tensor *tensor) {
    return tap_divide_up(tap_dtype_bytes(tensor->dtype, tap_tensor_count(tensor)), sizeof(int64_t));
}

// Returns false if the keyed values are past the limit.
static bool measure_key(const tap_stage *stage, size_t *words) {
    size_t values = 0;
    *words = 0;
    for (size_t i = 0; i < stage->subgraph.graph->input_count; i++) {
        const tap_tensor *input = &stage->subgraph.inputs[i]->tensor;
        *words += 2 + (size_t)input->shape.rank;
        values += stage->is_keyed[i] ? value_words(input) : 0;
    }
    *words += values;
    return values * sizeof(int64_t) <= TAP_LARGEST_KEY_BYTES;
}

static tap_status write_key(const tap_stage *stage, int64_t *key) {
    for (size_t i = 0; i < stage->subgraph.graph->input_count; i++) {
        const tap_value *value = stage->subgraph.inputs[i];
        const tap_tensor *input = &value->tensor;
        *key++ = input->dtype;
        *key++ = input->shape.rank;
        for (int axis = 0; axis < input->shape.rank; axis++) {
            *key++ = input->shape.dims[axis];
        }
        if (stage->is_keyed[i]) {
            tap_tensor copy = tap_tensor_plain(input->dtype, &input->shape);
            copy.data = memset(key, 0, value_words(input) * sizeof *key);
            TAP_TRY_IN(tap_tensor_copy(input, &copy), "tensor '%s'", value->name);
            key += value_words(input);
        }
    }
    return NULL;
}

static size_t entry_bytes(const entry *e) {
    return sizeof *e + e->key_words * sizeof(int64_t) + tap_plan_bytes(e->plan);
}

static void detach(tap_plan_cache *cache, entry *e) {
    entry **link = &e->shelf->first;
    while (*link != e) {
        link = &(*link)->next_on_shelf;
    }
    *link = e->next_on_shelf;
    *(e->newer ? &e->newer->older : &cache->newest) = e->older;
    *(e->older ? &e->older->newer : &cache->oldest) = e->newer;
    cache->count--;
    cache->bytes -= e->bytes;
}

static void attach(tap_plan_cache *cache, entry *e) {
    e->next_on_shelf = e->shelf->first;
    e->shelf->first = e;
    e->newer = NULL;
    e->older = cache->newest;
    *(e->older ? &e->older->newer : &cache->oldest) = e;
    cache->newest = e;
    cache->count++;
    cache->bytes += e->bytes;
}

static void evict(tap_plan_cache *cache, entry *e) {
    detach(cache, e);
    tap_plan_free(e->plan);
    free(e);
    cache->evicted++;
}

static void free_bytes(tap_plan_cache *cache, size_t needed, const tap_options *options) {
    for (entry *e = cache->oldest; e && cache->bytes + needed > options->max_plan_bytes;) {
        entry *newer = e->newer;
        evict(cache, e);
        e = newer;
    }
}

// Makes room for a new plan, which is kept even if it alone is past the limit on bytes.
static void make_room(tap_plan_cache *cache, const entry *added, const tap_options *options) {
    size_t count = 0;
    entry *last = NULL;
    for (entry *e = added->shelf->first; e; e = e->next_on_shelf) {
        last = e;
        count++;
    }
    if (last && count >= options->max_plans) {
        evict(cache, last);
    }
    free_bytes(cache, added->bytes, options);
}

static tap_status keep(tap_plan_cache *cache, tap_plan_shelf *shelf, size_t key_words,
                       const tap_options *options) {
    const size_t size = sizeof(entry) + key_words * sizeof(int64_t);
    entry *e = malloc(size);
    TAP_CHECK_ALLOC(e);
    *e = (entry){.plan = cache->unkept, .shelf = shelf, .key_words = key_words};
    e->bytes = entry_bytes(e);
    memcpy(e->key, cache->key.data, key_words * sizeof(int64_t));
    cache->unkept = NULL;
    make_room(cache, e, options);
    attach(cache, e);
    return NULL;
}

static entry *find(const tap_plan_shelf *shelf, const int64_t *key, size_t words) {
    entry *e = shelf->first;
    while (e && (e->key_words != words || memcmp(e->key, key, words * sizeof *key) != 0)) {
        e = e->next_on_shelf;
    }
    return e;
}

// Gives the stage's latest plan the key that was just written, if it can be resized to that.
static tap_status resize_latest(tap_plan_cache *cache, entry *latest, tap_runtime *runtime,
                                const tap_stage *stage, entry **found) {
    bool is_resized = false;
    tap_status status = tap_plan_resize(latest->plan, runtime, stage, &is_resized);
    if (status) {
        evict(cache, latest);
    } else if (is_resized) {
        memcpy(latest->key, cache->key.data, latest->key_words * sizeof(int64_t));
        *found = latest;
    }
    return status;
}

tap_status tap_plan_cache_get(tap_plan_cache *cache, tap_plan_shelf *shelf, tap_runtime *runtime,
                              const tap_stage *stage, tap_plan **plan) {
    const tap_options *options = &runtime->environment.options;
    size_t words = 0;
    const bool has_key = measure_key(stage, &words) && !options->force_resize;
    if (has_key) {
        TAP_TRY(tap_buffer_reserve(&cache->key, words * sizeof(int64_t), 0));
        TAP_TRY(write_key(stage, cache->key.data));
        entry *found = find(shelf, cache->key.data, words);
        if (!found && shelf->first && shelf->first->key_words == words) {
            TAP_TRY(resize_latest(cache, shelf->first, runtime, stage, &found));
        }
        if (found) {
            detach(cache, found);
            found->bytes = entry_bytes(found);
            attach(cache, found);
            cache->hits++;
            *plan = found->plan;
            return NULL;
        }
    }
    tap_plan_free(cache->unkept);
    cache->unkept = NULL;
    // Room is made first too, since an NPU's plan has its own weights, and is much like the last.
    if (shelf->first && runtime->target != runtime->fallback) {
        free_bytes(cache, shelf->first->bytes, options);
    }
    TAP_TRY(tap_plan_create(runtime, stage, &cache->unkept));
    cache->built++;
    *plan = cache->unkept;
    return has_key ? keep(cache, shelf, words, options) : NULL;
}

void tap_plan_cache_clear(tap_plan_cache *cache) {
    const uint64_t evicted = cache->evicted;
    for (entry *e = cache->newest, *older = NULL; e; e = older) {
        older = e->older;
        evict(cache, e);
    }
    tap_plan_free(cache->unkept);
    cache->unkept = NULL;
    cache->evicted = evicted;
}

void tap_plan_cache_release(tap_plan_cache *cache) {
    tap_plan_cache_clear(cache);
    tap_buffer_release(&cache->key);
    *cache = (tap_plan_cache){0};
}
