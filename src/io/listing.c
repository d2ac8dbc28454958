#include "io/listing.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

// Paths that differ only in a number are in its order if the shorter comes first.
static int by_number(const void *a, const void *b) {
    const char *left = *(const char *const *)a;
    const char *right = *(const char *const *)b;
    return strlen(left) == strlen(right) ? strcmp(left, right)
                                         : (int)strlen(left) - (int)strlen(right);
}

static tap_status collect(DIR *listing, const char *folder, const char *pattern, tap_arena *arena,
                          const char ***paths, size_t *count) {
    const bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (fnmatch(pattern, entry->d_name, 0) == 0) {
            const char *path =
                tap_arena_format(arena, "%s%s%s", folder, has_slash ? "" : "/", entry->d_name);
            TAP_CHECK_ALLOC(path);
            TAP_APPEND(arena, *paths, *count, path);
        }
    }
    if (*count) {
        qsort(*paths, *count, sizeof **paths, by_number);
    }
    return NULL;
}

tap_status tap_list_folder(const char *folder, const char *pattern, tap_arena *arena,
                           const char ***paths, size_t *count) {
    *paths = NULL;
    *count = 0;
    DIR *listing = opendir(folder);
    if (!listing) {
        return tap_fail_errno("cannot open the folder '%s'", folder);
    }
    tap_status status = collect(listing, folder, pattern, arena, paths, count);
    closedir(listing);
    return status;
}
