// Writing a file so that it appears whole or not at all.

#ifndef TAP_BASE_REPLACE_H
#define TAP_BASE_REPLACE_H

#include "base/mapping.h"

// Refuses a path that cannot become a regular file, so that long work need not be done first.
TAP_MUST_USE tap_status tap_check_replaceable(const char *path);
// After a failure, an older file at `path` is as it was, and nothing else is left behind.
TAP_MUST_USE tap_status tap_replace_file(const char *path, tap_bytes contents);

#endif
