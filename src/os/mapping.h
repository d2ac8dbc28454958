// Read-only views of whole files.

#ifndef TAP_OS_MAPPING_H
#define TAP_OS_MAPPING_H

#include "base/bytes.h"
#include "base/status.h"

// Maps a regular file. An empty file gives a size of 0. A failure names the path.
TAP_MUST_USE tap_status tap_map_file(const char *path, tap_bytes *mapping);

// Maps zeroed memory, for the contents of a file that come by other means. The caller fills it
// through `*data`. Like any mapping, it keeps its contents when its pages are released.
TAP_MUST_USE tap_status tap_map_memory(size_t size, void **data, tap_bytes *mapping);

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
// not. Until the lease ends, which it must even after a failure, the system makes writers wait
// or, on Windows, refuses them.
TAP_MUST_USE tap_status tap_lease_file(const char *path, const tap_file_stamp *stamp, int *lease);
void tap_end_lease(int lease);

// Accepts a zeroed mapping.
void tap_unmap_file(tap_bytes *mapping);

#endif
