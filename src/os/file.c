#include "os/file.h"

#include <stdlib.h>
#include <string.h>

#include "os/string.h"

typedef struct listing {
    const char *folder;
    const char *pattern;
    tap_arena *arena;
    const char **paths;
    size_t count;
} listing;

// Paths that differ only in a number are in its order if the shorter comes first.
static int by_number(const void *a, const void *b) {
    const char *left = *(const char *const *)a;
    const char *right = *(const char *const *)b;
    return strlen(left) == strlen(right) ? strcmp(left, right)
                                         : (int)strlen(left) - (int)strlen(right);
}

static tap_status collect(void *user, const char *name) {
    listing *l = user;
    if (tap_matches_pattern(l->pattern, name)) {
        const bool is_ended =
            *l->folder && strchr(TAP_SEPARATORS, l->folder[strlen(l->folder) - 1]);
        const char *path =
            tap_arena_format(l->arena, "%s%s%s", l->folder, is_ended ? "" : "/", name);
        TAP_CHECK_ALLOC(path);
        TAP_APPEND(l->arena, l->paths, l->count, path);
    }
    return NULL;
}

tap_status tap_list_folder(const char *folder, const char *pattern, tap_arena *arena,
                           const char ***paths, size_t *count) {
    listing l = {folder, pattern, arena};
    tap_status status = tap_visit_folder(folder, collect, &l);
    if (l.count) {
        qsort(l.paths, l.count, sizeof *l.paths, by_number);
    }
    *paths = l.paths;
    *count = l.count;
    return status;
}
