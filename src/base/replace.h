// Writing a file so that it appears whole or not at all.

#ifndef TAP_BASE_REPLACE_H
#define TAP_BASE_REPLACE_H

#include "base/mapping.h"

// Refuses a path that cannot become a regular file, so that long work need not be done first.
TAP_MUST_USE tap_status tap_check_replaceable(const char *path);

typedef struct tap_new_file {
    const char *path;
    const tap_bytes *parts;
    size_t part_count;
} tap_new_file;

// Writes them all, and only then puts them in place, the first one last. If writing fails, older
// files are as they were, and nothing else is left behind.
TAP_MUST_USE tap_status tap_replace_files(const tap_new_file *files, size_t count);

#endif
