#include "pool.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct pool_block {
    struct pool_block *next;
    max_align_t bytes[];
} pool_block;

void *pool_take(pool *p, size_t size) {
    pool_block *block = calloc(1, sizeof *block + size);
    if (!block) {
        p->is_exhausted = true;
        return NULL;
    }
    block->next = p->blocks;
    p->blocks = block;
    return block->bytes;
}

void *pool_copy(pool *p, const void *bytes, size_t size) {
    void *copy = pool_take(p, size);
    return copy ? memcpy(copy, bytes, size) : NULL;
}

void pool_release(pool *p) {
    while (p->blocks) {
        pool_block *next = p->blocks->next;
        free(p->blocks);
        p->blocks = next;
    }
}

typedef struct pair {
    const void *key;
    size_t key_size;
    void *record;
} pair;

static int compare(const void *left, const void *right) {
    const pair *a = left;
    const pair *b = right;
    if (a->key_size != b->key_size) {
        return a->key_size < b->key_size ? -1 : 1;
    }
    return memcmp(a->key, b->key, a->key_size);
}

void *table_find(const table *t, const void *key, size_t key_size) {
    pair *const *found = tfind(&(pair){key, key_size}, &t->root, compare);
    return found ? (*found)->record : NULL;
}

void *table_record(table *t, pool *p, const void *key, size_t key_size, size_t record_size) {
    void *found = table_find(t, key, key_size);
    if (found) {
        return found;
    }
    const pair made = {pool_copy(p, key, key_size), key_size, pool_take(p, record_size)};
    const pair *kept = pool_copy(p, &made, sizeof made);
    if (!made.key || !made.record || !kept || !tsearch(kept, &t->root, compare)) {
        p->is_exhausted = true;
        return NULL;
    }
    return made.record;
}

static void leave(void *in_pool) {
    (void)in_pool;
}

void table_release(table *t) {
    tdestroy(t->root, leave);
    t->root = NULL;
}
