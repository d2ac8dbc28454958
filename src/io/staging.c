#include "io/staging.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "io/listing.h"

#define PREFIX ".tensortap-partial-"

static int lock(const char *folder, int open_flags, int operation) {
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | open_flags);
    if (descriptor >= 0 && flock(descriptor, operation) != 0) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

int tap_lock_folder(const char *folder) {
    return lock(folder, 0, LOCK_EX);
}

static tap_staging claim(const char *path) {
    return (tap_staging){path, lock(path, O_NOFOLLOW, LOCK_EX | LOCK_NB)};
}

void tap_staging_close(tap_staging *staging) {
    if (!staging->path) {
        return;
    }
    DIR *listing = opendir(staging->path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        unlinkat(dirfd(listing), entry->d_name, 0);
    }
    if (listing) {
        closedir(listing);
    }
    rmdir(staging->path);
    if (staging->lock >= 0) {
        close(staging->lock);
    }
    staging->path = NULL;
}

static tap_status sweep_and_make(const char *folder, tap_arena *arena, tap_staging *staging) {
    char *path = tap_arena_format(arena, "%s/" PREFIX "XXXXXX", folder);
    TAP_CHECK_ALLOC(path);
    if (!mkdtemp(path)) {
        return tap_fail_errno("cannot write in '%s'", folder);
    }
    *staging = claim(path);
    const char **others = NULL;
    size_t count = 0;
    TAP_TRY(tap_list_folder(folder, PREFIX "??????", arena, &others, &count));
    for (size_t i = 0; i < count; i++) {
        tap_staging other = claim(others[i]);
        if (other.lock >= 0) {
            tap_staging_close(&other);
        }
    }
    return NULL;
}

tap_status tap_staging_open(const char *folder, tap_arena *arena, tap_staging *staging) {
    const int turn = tap_lock_folder(folder);
    tap_status status = sweep_and_make(folder, arena, staging);
    if (turn >= 0) {
        close(turn);
    }
    return status;
}
