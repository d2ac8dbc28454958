#include "base/replace.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"

tap_status tap_check_replaceable(const char *path) {
    TAP_REQUIRE(path && *path, "the file to write needs a name");
    struct stat facts;
    TAP_REQUIRE(stat(path, &facts) != 0 || S_ISREG(facts.st_mode),
                "cannot write '%s', which is not a regular file; give the name of one", path);
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", tap_folder_length(path), path);
    return access(folder, W_OK) == 0 ? NULL : tap_fail_errno("cannot write '%s'", path);
}

// mkstemp would leave the file unreadable to others, whatever the user's umask.
static FILE *create_beside(const char *path, char temporary[PATH_MAX]) {
    static atomic_uint count;
    FILE *file = NULL;
    do {
        snprintf(temporary, PATH_MAX, "%.*s.partial-%d-%u", tap_folder_length(path), path, getpid(),
                 count++);
        file = fopen(temporary, "wbxe");
    } while (!file && errno == EEXIST);
    return file;
}

// Closes the stream.
static bool write_parts(const tap_new_file *file, FILE *stream) {
    bool is_written = true;
    for (size_t i = 0; i < file->part_count && is_written; i++) {
        const tap_bytes part = file->parts[i];
        is_written = !part.size || fwrite(part.data, 1, part.size, stream) == part.size;
    }
    is_written = is_written && fflush(stream) == 0 && fsync(fileno(stream)) == 0;
    return fclose(stream) == 0 && is_written;
}

tap_status tap_replace_files(const tap_new_file *files, size_t count) {
    if (!count) {
        return NULL;
    }
    TAP_TRY(tap_check_replaceable(files->path));
    char temporary[PATH_MAX];
    FILE *stream = create_beside(files->path, temporary);
    if (!stream) {
        return tap_fail_errno("cannot write '%s'", files->path);
    }
    tap_status status = write_parts(files, stream)
                            ? tap_replace_files(files + 1, count - 1)
                            : tap_fail_errno("cannot write '%s'", files->path);
    if (!status && rename(temporary, files->path) != 0) {
        status = tap_fail_errno("cannot write '%s'", files->path);
    }
    if (status) {
        unlink(temporary);
    }
    return status;
}
