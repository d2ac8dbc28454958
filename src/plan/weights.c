#include "plan/weights.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/numbers.h"
#include "base/threads.h"
#include "os/fork.h"
#include "os/mapping.h"
#include "os/memory.h"
#include "os/thread.h"

struct tap_weight_store {
    tap_mutex lock;
    atomic_size_t users;         // threads that hold the lock or wait for it
    _Atomic uint64_t generation; // of their process
    tap_arena arena;
    tap_map packed;
};

// Compared as bytes, up to the end of the packing key, so every member is a whole word.
typedef struct key {
    const void *data;
    const void *extra_inputs[TAP_MAX_EXTRA_INPUTS];
    tap_packer *pack;
    size_t count;
    size_t dtype;
    char packing_key[TAP_MAX_PACKING_KEY_BYTES];
} key;

tap_status tap_weight_store_create(tap_weight_store **store) {
    *store = calloc(1, sizeof **store);
    TAP_CHECK_ALLOC(*store);
    (*store)->arena.is_roomy = true;
    return NULL;
}

// Whether a fork has left it locked, and perhaps half changed.
static bool is_abandoned(const tap_weight_store *store) {
    return store->users && store->generation != tap_process_generation();
}

void tap_weight_store_free(tap_weight_store *store) {
    if (store && !is_abandoned(store)) {
        tap_arena_release(&store->arena);
        free(store);
    }
}

typedef struct job {
    const tap_packing *packing;
    const tap_tensor *source;
    tap_threads *threads;
    void *packed;
} job;

static void pack_parts(const void *context, size_t begin, size_t end, size_t worker) {
    (void)worker;
    const job *j = context;
    tap_packing own = *j->packing;
    own.begin = begin;
    own.end = end;
    own.pack(&own, j->source, j->packed);
}

static tap_status pack(job j, tap_arena *arena, const void **packed) {
    j.packed = tap_arena_data(arena, j.packing->bytes);
    TAP_CHECK_ALLOC(j.packed);
    const size_t parts = tap_max_size(j.packing->parts, 1);
    tap_parallel_for(j.threads, parts, j.packing->bytes / parts / 2, pack_parts, &j);
    *packed = j.packed;
    return NULL;
}

static void release_source(const tap_tensor *source) {
    if (source->is_mapped) {
        tap_release_pages(source->data, tap_tensor_bytes(source));
    }
}

static tap_status find_or_pack(tap_weight_store *store, job j, const void **packed) {
    const tap_packing *packing = j.packing;
    const tap_tensor *source = j.source;
    key wanted = {source->data, {NULL}, packing->pack, tap_tensor_count(source), source->dtype};
    for (size_t i = 0; i < TAP_MAX_EXTRA_INPUTS; i++) {
        wanted.extra_inputs[i] =
            packing->extra_inputs[i] ? packing->extra_inputs[i]->tensor.data : NULL;
    }
    assert(packing->packing_key_bytes <= sizeof wanted.packing_key);
    memcpy(wanted.packing_key, packing->packing_key, packing->packing_key_bytes);
    const size_t key_bytes = offsetof(key, packing_key) + packing->packing_key_bytes;
    *packed = tap_map_get(&store->packed, &wanted, key_bytes);
    if (*packed) {
        return NULL;
    }
    const void *kept = tap_arena_copy(&store->arena, &wanted, key_bytes);
    TAP_CHECK_ALLOC(kept);
    TAP_TRY(pack(j, &store->arena, packed));
    release_source(source);
    for (size_t i = 0; i < TAP_MAX_EXTRA_INPUTS; i++) {
        if (packing->extra_inputs[i]) {
            release_source(&packing->extra_inputs[i]->tensor);
        }
    }
    return tap_map_put(&store->packed, &store->arena, kept, key_bytes, (void *)*packed);
}

bool tap_is_stored(const tap_value *constant, const tap_packing *packing) {
    for (size_t i = 0; i < TAP_MAX_EXTRA_INPUTS; i++) {
        if (packing->extra_inputs[i] && packing->extra_inputs[i]->kind != TAP_VALUE_WEIGHT) {
            return false;
        }
    }
    return constant->kind == TAP_VALUE_WEIGHT;
}

tap_status tap_store_packed(tap_weight_store *store, tap_threads *threads,
                            const tap_value *constant, const tap_packing *packing, tap_arena *arena,
                            const void **packed) {
    const job j = {packing, &constant->tensor, threads};
    if (!tap_is_stored(constant, packing)) {
        return pack(j, arena, packed);
    }
    TAP_REQUIRE(!is_abandoned(store), "this process was forked while another thread was preparing "
                                      "the model; load the model again");
    store->generation = tap_process_generation();
    store->users++;
    tap_mutex_lock(&store->lock);
    tap_status status = find_or_pack(store, j, packed);
    tap_mutex_unlock(&store->lock);
    store->users--;
    return status;
}
