#include "formats/protobuf/message.h"

#include <string.h>

#include "formats/protobuf/wire.h"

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
    tap_message_chunk *added = fields.data
                                   ? tap_arena_copy(message->arena, &(tap_message_chunk){fields},
                                                    sizeof(tap_message_chunk))
                                   : NULL;
    tap_put_fields(message, (tap_message){NULL, added, added, fields.size, !added});
}

static size_t encode_varint(uint64_t value, uint8_t *bytes) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        bytes[size++] = (uint8_t)(value | 0x80);
    }
    bytes[size] = (uint8_t)value;
    return size + 1;
}

// A tag, and then a number or a length.
static void put_head(tap_message *message, uint32_t number, tap_wire_type type, uint64_t value) {
    uint8_t head[2 * TAP_MAX_VARINT_BYTES];
    size_t size = encode_varint((uint64_t)number << TAP_WIRE_TYPE_BITS | type, head);
    if (type == TAP_WIRE_FIXED32) {
        memcpy(head + size, &value, sizeof(uint32_t));
        size += sizeof(uint32_t);
    } else {
        size += encode_varint(value, head + size);
    }
    tap_put_encoded(message, (tap_bytes){tap_arena_copy(message->arena, head, size), size});
}

void tap_put_int(tap_message *message, uint32_t number, int64_t value) {
    put_head(message, number, TAP_WIRE_VARINT, (uint64_t)value);
}

void tap_put_float(tap_message *message, uint32_t number, float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    put_head(message, number, TAP_WIRE_FIXED32, bits);
}

void tap_put_bytes(tap_message *message, uint32_t number, tap_bytes bytes) {
    put_head(message, number, TAP_WIRE_BYTES, bytes.size);
    tap_put_encoded(message, bytes);
}

void tap_put_string(tap_message *message, uint32_t number, const char *text) {
    message->has_failed |= !text;
    tap_put_bytes(message, number, (tap_bytes){(const uint8_t *)text, text ? strlen(text) : 0});
}

void tap_put_message(tap_message *message, uint32_t number, tap_message inner) {
    put_head(message, number, TAP_WIRE_BYTES, inner.size);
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
    for (const tap_message_chunk *r = message->first; r; r = r->next) {
        memcpy(end, r->bytes.data, r->bytes.size);
        end += r->bytes.size;
    }
    return NULL;
}
