// Keeps one lasting copy of each string, for any number of threads. A zeroed pool is empty.

#ifndef TAP_BASE_STRING_POOL_H
#define TAP_BASE_STRING_POOL_H

#include "base/map.h"
#include "os/thread.h"

typedef struct tap_string_pool {
    tap_mutex lock;
    tap_arena arena;
    tap_map strings;
} tap_string_pool;

// Replaces a string by the pool's copy, which lasts until its arena is released. NULL stays NULL.
TAP_MUST_USE tap_status tap_intern(tap_string_pool *pool, const char **string);

#endif
