#include "base/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static tap_status map_descriptor(int descriptor, const char *path, tap_bytes *mapping) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return tap_fail_errno("cannot read '%s'", path);
    }
    TAP_REQUIRE(S_ISREG(facts.st_mode), "'%s' is not a regular file", path);
    if (facts.st_size == 0) {
        return NULL;
    }
    void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) {
        return tap_fail_errno("cannot map '%s'", path);
    }
    *mapping = (tap_bytes){data, (size_t)facts.st_size};
    return NULL;
}

tap_status tap_map_file(const char *path, tap_bytes *mapping) {
    *mapping = (tap_bytes){(const uint8_t *)"", 0};
    // Without O_NONBLOCK, opening a pipe would wait for a writer before it could be refused.
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return tap_fail_errno("cannot open '%s'", path);
    }
    tap_status status = map_descriptor(descriptor, path, mapping);
    close(descriptor);
    return status;
}

void tap_unmap_file(tap_bytes *mapping) {
    if (mapping->size) {
        munmap((void *)mapping->data, mapping->size);
    }
    *mapping = (tap_bytes){0};
}

void tap_release_pages(const void *data, size_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = (page - (uintptr_t)data % page) % page;
    if (size >= lead + page) {
        (void)madvise((char *)data + lead, (size - lead) / page * page, MADV_DONTNEED);
    }
}
