#include "os/change.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

bool tap_make_folder(const char *path) {
    return mkdir(path, 0777) == 0 || errno == EEXIST;
}

bool tap_make_unique_folder(char *path) {
    return mkdtemp(path);
}

void tap_remove_folder(const char *path) {
    rmdir(path);
}

bool tap_may_write_in(const char *folder) {
    return access(folder, W_OK) == 0;
}

FILE *tap_create_file(const char *path) {
    return fopen(path, "wbe");
}

void tap_start_sync(FILE *stream) {
    (void)sync_file_range(fileno(stream), 0, 0, SYNC_FILE_RANGE_WRITE);
}

bool tap_sync_file(const char *path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const bool is_synced = file >= 0 && fdatasync(file) == 0;
    const int cause = errno;
    if (file >= 0) {
        close(file);
    }
    errno = cause;
    return is_synced;
}

bool tap_move_file(const char *from, const char *to) {
    return rename(from, to) == 0;
}

void tap_remove_file(const char *path) {
    unlink(path);
}

bool tap_is_file_or_link(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0 && !S_ISDIR(facts.st_mode);
}

static intptr_t lock_with(const char *folder, int open_flags, int operation) {
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC | open_flags);
    if (descriptor >= 0 && flock(descriptor, operation) != 0) {
        close(descriptor);
        return TAP_NO_LOCK;
    }
    return descriptor;
}

intptr_t tap_lock_folder(const char *folder) {
    return lock_with(folder, 0, LOCK_EX);
}

intptr_t tap_try_locking_folder(const char *folder) {
    return lock_with(folder, O_NOFOLLOW, LOCK_EX | LOCK_NB);
}

void tap_unlock_folder(intptr_t *lock) {
    if (*lock != TAP_NO_LOCK) {
        close((int)*lock);
    }
    *lock = TAP_NO_LOCK;
}
