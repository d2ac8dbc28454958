#include "base/file_set.h"

#include <sys/stat.h>

typedef struct identity {
    uint64_t device;
    uint64_t node;
} identity;

static bool identify(const char *path, identity *file) {
    struct stat facts = {0};
    const bool exists = stat(path, &facts) == 0;
    *file = (identity){facts.st_dev, facts.st_ino};
    return exists;
}

tap_status tap_file_set_add(tap_file_set *set, tap_arena *arena, const char *path) {
    identity *file = TAP_NEW(arena, identity, 1);
    TAP_CHECK_ALLOC(file);
    return identify(path, file) ? tap_map_put(&set->paths, arena, file, sizeof *file, (void *)path)
                                : NULL;
}

const char *tap_file_set_find(const tap_file_set *set, const char *path) {
    identity file;
    return identify(path, &file) ? tap_map_get(&set->paths, &file, sizeof file) : NULL;
}
