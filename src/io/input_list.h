// qnn-net-run's input lists: one sample per line, of "name:=path" entries or bare paths.

#ifndef TAP_IO_INPUT_LIST_H
#define TAP_IO_INPUT_LIST_H

#include "base/arena.h"

typedef struct tap_named_path {
    const char *name; // NULL: the input at this entry's position
    const char *path;
} tap_named_path;

typedef struct tap_list_line {
    size_t number; // from 1
    tap_named_path *entries;
    size_t count;
} tap_list_line;

// Gives at least one line. A relative path is taken from the list's folder if the file is there,
// and otherwise from the current one.
TAP_MUST_USE tap_status tap_read_input_list(const char *path, tap_arena *arena,
                                            tap_list_line **lines, size_t *count);

#endif
