#include "os/file.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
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

tap_status tap_visit_folder(const char *folder, tap_name_visitor *visit, void *user) {
    DIR *listing = opendir(folder);
    if (!listing) {
        return tap_fail_errno("cannot open the folder '%s'", folder);
    }
    tap_status status = NULL;
    for (const struct dirent *entry; !status && (entry = readdir(listing));) {
        status = visit(user, entry->d_name);
    }
    closedir(listing);
    return status;
}
