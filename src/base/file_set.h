// A set of files, each known under any of its names. A zeroed one is empty.

#ifndef TAP_BASE_FILE_SET_H
#define TAP_BASE_FILE_SET_H

#include "base/map.h"

typedef struct tap_file_set {
    tap_map paths;
} tap_file_set;

// Borrows `path`. One that leads nowhere is left out.
TAP_MUST_USE tap_status tap_file_set_add(tap_file_set *set, tap_arena *arena, const char *path);
// The path under which the same file was added, or NULL.
const char *tap_file_set_find(const tap_file_set *set, const char *path);

#endif
