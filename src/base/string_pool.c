#include "base/string_pool.h"

static tap_status intern(tap_string_pool *pool, const char **string) {
    const char *kept = tap_map_get_name(&pool->strings, *string);
    if (kept) {
        *string = kept;
        return NULL;
    }
    TAP_TRY(tap_arena_keep(&pool->arena, string));
    return tap_map_put_name(&pool->strings, &pool->arena, *string, (void *)*string);
}

tap_status tap_intern(tap_string_pool *pool, const char **string) {
    tap_mutex_lock(&pool->lock);
    tap_status status = *string ? intern(pool, string) : NULL;
    tap_mutex_unlock(&pool->lock);
    return status;
}
