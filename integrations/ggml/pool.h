// Memory that is freed all at once, and tables that live in it. Both start zeroed.

#ifndef TAP_GGML_POOL_H
#define TAP_GGML_POOL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct pool {
    struct pool_block *blocks;
    bool is_exhausted; // something has returned NULL
} pool;

// Zeroed.
void *pool_take(pool *p, size_t size);
void *pool_copy(pool *p, const void *bytes, size_t size);
void pool_release(pool *p);

typedef struct table {
    void *root;
} table;

// The record for a key of any bytes, or NULL.
void *table_find(const table *t, const void *key, size_t key_size);
// The same, but one that is missing is added, as `record_size` zeros.
void *table_record(table *t, pool *p, const void *key, size_t key_size, size_t record_size);
// Call this before releasing the pool.
void table_release(table *t);

#endif
