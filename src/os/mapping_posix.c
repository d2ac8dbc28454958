#include "os/clock.h"
#include "os/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

// Leasing a file takes microseconds, which would show in the runs of a small model.
enum { LARGEST_COPIED_FILE = 4 << 20 };

static tap_status changed(const char *path) {
    return tap_fail(TAP_IO_FAILED,
                    "'%s' has been written over since it was opened; load the model again", path);
}

tap_status tap_map_memory(size_t size, void **data, tap_bytes *mapping) {
    static uint8_t nothing;
    // Private memory would turn to zeros when its pages are released.
    const int kind = MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE;
    *data = size ? mmap(NULL, size, PROT_READ | PROT_WRITE, kind, -1, 0) : &nothing;
    TAP_CHECK_ALLOC(*data != MAP_FAILED);
    *mapping = (tap_bytes){*data, size};
    return NULL;
}

static tap_status copy_contents(int descriptor, const char *path, size_t size, tap_bytes *mapping) {
    void *data = NULL;
    TAP_TRY(tap_map_memory(size, &data, mapping));
    for (size_t done = 0; done < size;) {
        const ssize_t count = read(descriptor, (char *)data + done, size - done);
        if (count <= 0) {
            tap_status status = count ? tap_fail_errno("cannot read '%s'", path) : changed(path);
            tap_unmap_file(mapping);
            return status;
        }
        done += (size_t)count;
    }
    return NULL;
}

// Returns false if someone has the file open for writing. Only its owner gets a lease, and anyone
// else goes without. A writer's arrival is announced by a signal; this one is ignored by default.
static bool take_lease(int descriptor) {
    return fcntl(descriptor, F_SETSIG, SIGURG) != 0 ||
           fcntl(descriptor, F_SETLEASE, F_RDLCK) == 0 || errno != EAGAIN;
}

static tap_file_stamp stamp_of(const struct stat *facts) {
    return (tap_file_stamp){facts->st_dev, facts->st_ino, facts->st_size,
                            (int64_t)facts->st_mtim.tv_sec * 1000000000 + facts->st_mtim.tv_nsec};
}

// File times come from a coarse clock, so a write in the same tick would leave no trace.
static void await_next_tick(const tap_file_stamp *stamp) {
    enum { LONGEST_TICK = 10000000 };
    const int64_t age = tap_wall_nanoseconds() - stamp->modified;
    if (age >= 0 && age < LONGEST_TICK) {
        nanosleep(&(struct timespec){0, LONGEST_TICK - age}, NULL);
    }
}

static tap_status map_descriptor(int descriptor, const char *path, tap_bytes *mapping,
                                 tap_file_stamp *stamp) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return tap_fail_errno("cannot read '%s'", path);
    }
    TAP_REQUIRE(S_ISREG(facts.st_mode), "'%s' is not a regular file", path);
    const size_t size = (size_t)facts.st_size;
    if (size == 0) {
        return NULL;
    }
    if (stamp && (size <= LARGEST_COPIED_FILE || !take_lease(descriptor))) {
        return copy_contents(descriptor, path, size, mapping);
    }
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        return tap_fail_errno("cannot map '%s'", path);
    }
    *mapping = (tap_bytes){data, size};
    if (stamp) {
        *stamp = stamp_of(&facts);
        await_next_tick(stamp);
    }
    return NULL;
}

// Without O_NONBLOCK, opening a pipe would wait for a writer before it could be refused.
static int open_to_read(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

tap_status tap_map_lasting_file(const char *path, tap_bytes *mapping, tap_file_stamp *stamp) {
    *mapping = (tap_bytes){(const uint8_t *)"", 0};
    const int descriptor = open_to_read(path);
    if (descriptor < 0) {
        return tap_fail_errno("cannot open '%s'", path);
    }
    tap_status status = map_descriptor(descriptor, path, mapping, stamp);
    tap_end_lease(descriptor);
    return status;
}

tap_status tap_map_file(const char *path, tap_bytes *mapping) {
    return tap_map_lasting_file(path, mapping, NULL);
}

tap_status tap_lease_file(const char *path, const tap_file_stamp *stamp, int *lease) {
    *lease = open_to_read(path);
    if (*lease < 0) {
        return NULL;
    }
    const bool has_writer = !take_lease(*lease);
    struct stat facts = {0};
    (void)fstat(*lease, &facts);
    const tap_file_stamp now = stamp_of(&facts);
    const bool is_same_file = now.device == stamp->device && now.node == stamp->node;
    return is_same_file &&
                   (has_writer || now.size != stamp->size || now.modified != stamp->modified)
               ? changed(path)
               : NULL;
}

void tap_end_lease(int lease) {
    if (lease >= 0) {
        // A mapping, or a forked child's copy of the descriptor, would keep the lease.
        (void)fcntl(lease, F_SETLEASE, F_UNLCK);
        close(lease);
    }
}

void tap_unmap_file(tap_bytes *mapping) {
    if (mapping->size) {
        munmap((void *)mapping->data, mapping->size);
    }
    *mapping = (tap_bytes){0};
}
