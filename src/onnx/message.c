#include "onnx/message.h"

#include <pb_encode.h>
#include <string.h>

typedef struct tap_message_run {
    tap_bytes bytes;
    struct tap_message_run *next;
} run;

void tap_put_fields(tap_message *message, tap_message inner) {
    message->has_failed |= inner.has_failed;
    if (inner.first) {
        *(message->last ? &message->last->next : &message->first) = inner.first;
        message->last = inner.last;
        message->size += inner.size;
    }
}

void tap_put_encoded(tap_message *message, tap_bytes fields) {
    if (!fields.size) {
        return;
    }
    run *added = fields.data ? tap_arena_copy(message->arena, &(run){fields}, sizeof(run)) : NULL;
    tap_put_fields(message, (tap_message){NULL, added, added, fields.size, !added});
}

// A tag, and then a number or a length.
static void put_head(tap_message *message, uint32_t number, pb_wire_type_t type, uint64_t value) {
    uint8_t head[16];
    pb_ostream_t stream = pb_ostream_from_buffer(head, sizeof head);
    const bool fits = pb_encode_tag(&stream, type, number) &&
                      (type == PB_WT_32BIT ? pb_encode_fixed32(&stream, &value)
                                           : pb_encode_varint(&stream, value));
    message->has_failed |= !fits;
    const size_t size = stream.bytes_written;
    tap_put_encoded(message, (tap_bytes){tap_arena_copy(message->arena, head, size), size});
}

void tap_put_int(tap_message *message, uint32_t number, int64_t value) {
    put_head(message, number, PB_WT_VARINT, (uint64_t)value);
}

void tap_put_float(tap_message *message, uint32_t number, float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    put_head(message, number, PB_WT_32BIT, bits);
}

void tap_put_bytes(tap_message *message, uint32_t number, tap_bytes bytes) {
    put_head(message, number, PB_WT_STRING, bytes.size);
    tap_put_encoded(message, bytes);
}

void tap_put_string(tap_message *message, uint32_t number, const char *text) {
    message->has_failed |= !text;
    tap_put_bytes(message, number, (tap_bytes){(const uint8_t *)text, text ? strlen(text) : 0});
}

void tap_put_message(tap_message *message, uint32_t number, tap_message inner) {
    put_head(message, number, PB_WT_STRING, inner.size);
    tap_put_fields(message, inner);
}

tap_status tap_message_flatten(const tap_message *message, tap_bytes *bytes) {
    TAP_CHECK_ALLOC(!message->has_failed);
    if (message->size > INT32_MAX) {
        return tap_fail(TAP_UNSUPPORTED, "it would be %zu MB, and an ONNX file holds at most 2 GB",
                        message->size >> 20);
    }
    uint8_t *end = tap_arena_data(message->arena, message->size);
    TAP_CHECK_ALLOC(end);
    *bytes = (tap_bytes){end, message->size};
    for (const run *r = message->first; r; r = r->next) {
        memcpy(end, r->bytes.data, r->bytes.size);
        end += r->bytes.size;
    }
    return NULL;
}
