// Protobuf's wire format, read in place.

#ifndef TAP_FORMATS_PROTOBUF_WIRE_H
#define TAP_FORMATS_PROTOBUF_WIRE_H

#include "base/arena.h"
#include "base/bytes.h"

// A field starts with a varint: its number, above these bits for its type.
typedef enum tap_wire_type {
    TAP_WIRE_VARINT = 0,
    TAP_WIRE_FIXED64 = 1,
    TAP_WIRE_BYTES = 2,
    TAP_WIRE_FIXED32 = 5,
} tap_wire_type;

enum { TAP_WIRE_TYPE_BITS = 3, TAP_MAX_VARINT_BYTES = 10 };

// Refuses a message whose fields do not end where it does. The readers below stop quietly at
// damage, so call this first. It does not look inside nested messages.
TAP_MUST_USE tap_status tap_wire_check(tap_bytes message);

typedef struct tap_wire_field {
    uint32_t number;
    tap_bytes whole;
    tap_bytes payload; // without its tag or length
} tap_wire_field;

// Takes the next field of any kind from the front of `rest`.
bool tap_wire_take(tap_bytes *rest, tap_wire_field *taken);
// Takes the next string or nested message of this number from the front of `rest`.
bool tap_wire_next(tap_bytes *rest, uint32_t number, tap_bytes *item);
size_t tap_wire_count(tap_bytes message, uint32_t number);
bool tap_wire_has(tap_bytes message, uint32_t number);

// These give the last occurrence, as protobuf requires, or zero if there is none.
int64_t tap_wire_int(tap_bytes message, uint32_t number);
float tap_wire_float(tap_bytes message, uint32_t number);
tap_bytes tap_wire_bytes(tap_bytes message, uint32_t number);
// Whether that is a string equal to `text`.
bool tap_wire_is(tap_bytes message, uint32_t number, const char *text);

// These return NULL when memory runs out.
const char *tap_wire_string(tap_bytes message, uint32_t number, tap_arena *arena);
const char **tap_wire_strings(tap_bytes message, uint32_t number, tap_arena *arena, size_t *count);

// Reads a repeated number, packed or not. `width` is 4 or 8 for the fixed-size kinds, whose bytes
// are kept, or 0 for varints, which become int64_t.
TAP_MUST_USE tap_status tap_wire_numbers(tap_bytes message, uint32_t number, size_t width,
                                         tap_arena *arena, void **values, size_t *count);

#endif
