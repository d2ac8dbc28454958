// An arena that remembers a failed allocation, so that callers check once, at the end. Starts
// zeroed.

#ifndef TAP_GGML_POOL_H
#define TAP_GGML_POOL_H

#include "base/map.h"

typedef struct pool {
    tap_arena arena;
    bool is_exhausted; // something has returned NULL
} pool;

// Zeroed.
void *pool_take(pool *p, size_t size);
void *pool_copy(pool *p, const void *bytes, size_t size);
void pool_release(pool *p);

// The record for a key of any bytes. One that is missing is added, as `record_size` zeros.
void *pool_record(pool *p, tap_map *map, const void *key, size_t key_size, size_t record_size);

#endif
