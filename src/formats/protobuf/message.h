// Writes protobuf's wire format. A message is a list of borrowed chunks of bytes, so nesting one in
// another copies no weights. Running out of memory is remembered, and reported at the end.

#ifndef TAP_FORMATS_PROTOBUF_MESSAGE_H
#define TAP_FORMATS_PROTOBUF_MESSAGE_H

#include "base/arena.h"
#include "base/bytes.h"

typedef struct tap_message_chunk {
    tap_bytes bytes;
    struct tap_message_chunk *next;
} tap_message_chunk;

// Start as `{arena}`.
typedef struct tap_message {
    tap_arena *arena;
    tap_message_chunk *first;
    tap_message_chunk *last;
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

// Joins the chunks in the message's arena. Refuses a size that protobuf readers would.
TAP_MUST_USE tap_status tap_message_flatten(const tap_message *message, tap_bytes *bytes);

#endif
