// Read-only views of whole files.

#ifndef TAP_BASE_MAPPING_H
#define TAP_BASE_MAPPING_H

#include "base/status.h"

typedef struct tap_bytes {
    const uint8_t *data;
    size_t size;
} tap_bytes;

// Maps a regular file. An empty file gives a size of 0. A failure names the path.
TAP_MUST_USE tap_status tap_map_file(const char *path, tap_bytes *mapping);

// What a mapped file was like. A size of 0 means that the mapping does not depend on the file.
typedef struct tap_file_stamp {
    uint64_t device;
    uint64_t node;
    int64_t size;
    int64_t modified;
} tap_file_stamp;

// For a file that may be written over while it is in use, which changes a mapping or makes it
// fault. One that is small, or open for writing, is copied. Read any other only under a lease.
// `stamp` starts zeroed.
TAP_MUST_USE tap_status tap_map_lasting_file(const char *path, tap_bytes *mapping,
                                             tap_file_stamp *stamp);
// Fails if the file has changed, or is about to. One that was deleted, or replaced by renaming, has
// not. Until the lease ends, which it must even after a failure, the system makes writers wait.
TAP_MUST_USE tap_status tap_lease_file(const char *path, const tap_file_stamp *stamp, int *lease);
void tap_end_lease(int lease);

// Accepts a zeroed mapping.
void tap_unmap_file(tap_bytes *mapping);
// Lets the system take back the pages wholly inside part of a mapping. They stay readable.
void tap_release_pages(const void *data, size_t size);

#endif
