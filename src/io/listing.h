// The entries of a folder, in the order of their numbers.

#ifndef TAP_IO_LISTING_H
#define TAP_IO_LISTING_H

#include "base/arena.h"

// Gives the paths of those whose names match a shell pattern.
TAP_MUST_USE tap_status tap_list_folder(const char *folder, const char *pattern, tap_arena *arena,
                                        const char ***paths, size_t *count);

#endif
