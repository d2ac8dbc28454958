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
// Accepts a zeroed mapping.
void tap_unmap_file(tap_bytes *mapping);
// Lets the system take back the pages wholly inside part of a mapping. They stay readable.
void tap_release_pages(const void *data, size_t size);

#endif
