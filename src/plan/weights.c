#include "plan/weights.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/map.h"
#include "base/mapping.h"

struct tap_weight_store {
    pthread_mutex_t lock;
    tap_arena arena;
    tap_map packed;
};

// Compared as bytes, so every member is a whole word.
typedef struct key {
    const void *data;
    size_t count;
    size_t dtype;
    tap_packing packing;
} key;

tap_status tap_weight_store_create(tap_weight_store **store) {
    *store = calloc(1, sizeof **store);
    TAP_CHECK_ALLOC(*store);
    pthread_mutex_init(&(*store)->lock, NULL);
    return NULL;
}

void tap_weight_store_free(tap_weight_store *store) {
    if (store) {
        pthread_mutex_destroy(&store->lock);
        tap_arena_release(&store->arena);
        free(store);
    }
}

static tap_status pack(const tap_tensor *source, const tap_packing *packing, tap_arena *arena,
                       const void **packed) {
    void *memory = tap_arena_data(arena, packing->bytes);
    TAP_CHECK_ALLOC(memory);
    packing->pack(packing, source, memory);
    *packed = memory;
    return NULL;
}

static tap_status find_or_pack(tap_weight_store *store, const tap_tensor *source,
                               const tap_packing *packing, const void **packed) {
    const key wanted = {source->data, tap_tensor_count(source), source->dtype, *packing};
    *packed = tap_map_get(&store->packed, &wanted, sizeof wanted);
    if (*packed) {
        return NULL;
    }
    const key *kept = tap_arena_copy(&store->arena, &wanted, sizeof wanted);
    TAP_CHECK_ALLOC(kept);
    TAP_TRY(pack(source, packing, &store->arena, packed));
    if (source->is_mapped) {
        tap_release_pages(source->data, tap_tensor_bytes(source));
    }
    return tap_map_put(&store->packed, &store->arena, kept, sizeof *kept, (void *)*packed);
}

tap_status tap_pack_constant(tap_weight_store *store, const tap_value *constant,
                             const tap_packing *packing, tap_arena *arena, const void **packed) {
    if (constant->kind != TAP_VALUE_WEIGHT) {
        return pack(&constant->tensor, packing, arena, packed);
    }
    pthread_mutex_lock(&store->lock);
    tap_status status = find_or_pack(store, &constant->tensor, packing, packed);
    pthread_mutex_unlock(&store->lock);
    return status;
}
