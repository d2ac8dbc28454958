#include "os/file.h"

#include <dirent.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(TAP_MAX_PATH >= PATH_MAX, "realpath writes up to PATH_MAX");

tap_file_info tap_describe_file(const char *path) {
    struct stat facts;
    if (stat(path, &facts) != 0) {
        return (tap_file_info){TAP_FILE_MISSING};
    }
    const tap_file_kind kind = S_ISREG(facts.st_mode)   ? TAP_FILE_REGULAR
                               : S_ISDIR(facts.st_mode) ? TAP_FILE_FOLDER
                                                        : TAP_FILE_SPECIAL;
    return (tap_file_info){kind, {facts.st_dev, facts.st_ino}, (uint64_t)facts.st_size};
}

bool tap_real_path(const char *path, char real[TAP_MAX_PATH]) {
    return realpath(path, real);
}

char *tap_absolute_path(tap_arena *arena, const char *path) {
    char here[PATH_MAX];
    if (*path == '/' || !getcwd(here, sizeof here)) {
        return tap_arena_format(arena, "%s", path);
    }
    return tap_arena_format(arena, "%s/%s", here, path);
}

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
