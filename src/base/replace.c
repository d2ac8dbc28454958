#include "base/replace.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

// Of the part up to and including the last slash.
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

tap_status tap_check_replaceable(const char *path) {
    TAP_REQUIRE(path && *path, "the file to write needs a name");
    struct stat facts;
    TAP_REQUIRE(stat(path, &facts) != 0 || S_ISREG(facts.st_mode),
                "cannot write '%s', which is not a regular file; give the name of one", path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    return access(folder, W_OK) == 0 ? NULL : tap_fail_errno("cannot write '%s'", path);
}

// mkstemp would leave the file unreadable to others, whatever the user's umask.
static FILE *create_beside(const char *path, char temporary[PATH_MAX]) {
    static atomic_uint count;
    FILE *file = NULL;
    do {
        snprintf(temporary, PATH_MAX, "%.*s.partial-%d-%u", folder_length(path), path, getpid(),
                 count++);
        file = fopen(temporary, "wbxe");
    } while (!file && errno == EEXIST);
    return file;
}

tap_status tap_replace_file(const char *path, tap_bytes contents) {
    TAP_TRY(tap_check_replaceable(path));
    char temporary[PATH_MAX];
    FILE *file = create_beside(path, temporary);
    if (!file) {
        return tap_fail_errno("cannot write '%s'", path);
    }
    const bool is_written = fwrite(contents.data, 1, contents.size, file) == contents.size &&
                            fflush(file) == 0 && fsync(fileno(file)) == 0;
    if (fclose(file) != 0 || !is_written || rename(temporary, path) != 0) {
        tap_status status = tap_fail_errno("cannot write '%s'", path);
        unlink(temporary);
        return status;
    }
    return NULL;
}
