#include "pool.h"

#include <string.h>

void *pool_take(pool *p, size_t size) {
    void *room = tap_arena_alloc(&p->arena, 1, size);
    p->is_exhausted |= !room;
    return room;
}

void *pool_copy(pool *p, const void *bytes, size_t size) {
    void *copy = pool_take(p, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

void pool_release(pool *p) {
    tap_arena_release(&p->arena);
}

void *pool_record(pool *p, tap_map *map, const void *key, size_t key_size, size_t record_size) {
    void *record = tap_map_get(map, key, key_size);
    if (record) {
        return record;
    }
    const void *kept = pool_copy(p, key, key_size);
    record = pool_take(p, record_size);
    tap_status status =
        kept && record ? tap_map_put(map, &p->arena, kept, key_size, record) : tap_out_of_memory();
    p->is_exhausted |= status != NULL;
    tap_status_free(status);
    return p->is_exhausted ? NULL : record;
}
