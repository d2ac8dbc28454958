// Writes protobuf's wire format. A message is a chain of borrowed runs of bytes, so nesting one in
// another copies no weights. Running out of memory is remembered, and reported at the end.

#ifndef TAP_ONNX_MESSAGE_H
#define TAP_ONNX_MESSAGE_H

#include "base/arena.h"
#include "base/mapping.h"

// Start as `{arena}`.
typedef struct tap_message {
    tap_arena *arena;
    struct tap_message_run *first;
    struct tap_message_run *last;
    size_t size;
    bool has_failed;
} tap_message;

// Bytes and strings are not copied: they must last until the message is flattened. A NULL string
// stands for an allocation that failed.
void tap_put_int(tap_message *message, uint32_t number, int64_t value);
void tap_put_float(tap_message *message, uint32_t number, float value);
void tap_put_bytes(tap_message *message, uint32_t number, tap_bytes bytes);
void tap_put_string(tap_message *message, uint32_t number, const char *text);
// Adds fields that are already encoded.
void tap_put_encoded(tap_message *message, tap_bytes fields);
// These two use up `inner`. The first nests it, and the second adds its fields.
void tap_put_message(tap_message *message, uint32_t number, tap_message inner);
void tap_put_fields(tap_message *message, tap_message inner);

// Joins the runs in the message's arena. Refuses a size that protobuf readers would.
TAP_MUST_USE tap_status tap_message_flatten(const tap_message *message, tap_bytes *bytes);

#endif
