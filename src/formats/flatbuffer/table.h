// Reads flatbuffers in place. Every access is checked: whatever lies outside the file reads as
// absent, and marks the file as damaged.

#ifndef TAP_FORMATS_FLATBUFFER_TABLE_H
#define TAP_FORMATS_FLATBUFFER_TABLE_H

#include <stdbool.h>

#include "base/bytes.h"

typedef struct tap_flatbuffer {
    tap_bytes bytes;
    bool is_damaged;
} tap_flatbuffer;

// An absent table has no file, and every field of it is absent too.
typedef struct tap_table {
    tap_flatbuffer *file;
    size_t at;
    size_t vtable;
    size_t slot_count;
} tap_table;

// Elements lie at any alignment. An absent vector has no data.
typedef struct tap_vector {
    tap_flatbuffer *file;
    const uint8_t *data;
    size_t count;
} tap_vector;

tap_table tap_root_table(tap_flatbuffer *file);

// These give `absent` for a field that is left out.
int8_t tap_table_byte(tap_table table, size_t slot, int8_t absent);
int32_t tap_table_int(tap_table table, size_t slot, int32_t absent);
float tap_table_float(tap_table table, size_t slot, float absent);

tap_table tap_table_child(tap_table table, size_t slot);
// The elements of a string are 1 byte each.
tap_vector tap_table_vector(tap_table table, size_t slot, size_t element_bytes);

// A vector of tables, strings or 32-bit numbers.
static inline tap_vector tap_table_list(tap_table table, size_t slot) {
    return tap_table_vector(table, slot, sizeof(uint32_t));
}

// These give zeros past the end.
int32_t tap_vector_int(tap_vector vector, size_t index);
int64_t tap_vector_long(tap_vector vector, size_t index);
float tap_vector_float(tap_vector vector, size_t index);
tap_table tap_vector_table(tap_vector vector, size_t index);
tap_vector tap_vector_string(tap_vector vector, size_t index);

#endif
