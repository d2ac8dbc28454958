#include "base/file_set.h"

#include "os/file.h"

tap_status tap_file_set_add(tap_file_set *set, tap_arena *arena, const char *path) {
    const tap_file_info file = tap_describe_file(path);
    if (file.kind == TAP_FILE_MISSING) {
        return NULL;
    }
    const tap_file_id *id = tap_arena_copy(arena, &file.id, sizeof file.id);
    TAP_CHECK_ALLOC(id);
    return tap_map_put(&set->paths, arena, id, sizeof *id, (void *)path);
}

const char *tap_file_set_find(const tap_file_set *set, const char *path) {
    const tap_file_info file = tap_describe_file(path);
    return file.kind == TAP_FILE_MISSING ? NULL
                                         : tap_map_get(&set->paths, &file.id, sizeof file.id);
}
