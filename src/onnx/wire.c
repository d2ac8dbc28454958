#include "onnx/wire.h"

#include <pb_decode.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX data is used in place");

typedef struct field {
    uint32_t number;
    pb_wire_type_t type;
    uint64_t varint;
    tap_bytes payload; // without its tag or length
} field;

static tap_bytes remainder_of(tap_bytes bytes, const pb_istream_t *stream) {
    return (tap_bytes){bytes.data + (bytes.size - stream->bytes_left), stream->bytes_left};
}

static bool take_field(tap_bytes *rest, field *out) {
    pb_istream_t stream = pb_istream_from_buffer(rest->data, rest->size);
    bool at_end = false;
    if (!rest->size || !pb_decode_tag(&stream, &out->type, &out->number, &at_end) || !out->number) {
        return false;
    }
    out->varint = 0;
    out->payload = remainder_of(*rest, &stream);
    if (out->type == PB_WT_STRING) {
        uint64_t length = 0;
        if (!pb_decode_varint(&stream, &length) || length > stream.bytes_left) {
            return false;
        }
        out->payload = remainder_of(*rest, &stream);
        stream.bytes_left -= length;
    } else if (out->type == PB_WT_VARINT ? !pb_decode_varint(&stream, &out->varint)
                                         : !pb_skip_field(&stream, out->type)) {
        return false;
    }
    out->payload.size -= stream.bytes_left;
    *rest = remainder_of(*rest, &stream);
    return true;
}

static bool take_numbered(tap_bytes *rest, uint32_t number, field *out) {
    while (take_field(rest, out)) {
        if (out->number == number) {
            return true;
        }
    }
    return false;
}

static field last_of(tap_bytes message, uint32_t number, pb_wire_type_t type) {
    field last = {0};
    for (field next; take_numbered(&message, number, &next);) {
        last = next.type == type ? next : last;
    }
    return last;
}

static tap_status damaged(void) {
    return tap_fail(TAP_INVALID, "it is cut short or damaged; download or export it again");
}

tap_status tap_wire_check(tap_bytes message) {
    for (field next; take_field(&message, &next);) {
    }
    return message.size ? damaged() : NULL;
}

bool tap_wire_take(tap_bytes *rest, tap_wire_field *taken) {
    const tap_bytes before = *rest;
    field next;
    if (!take_field(rest, &next)) {
        return false;
    }
    *taken = (tap_wire_field){next.number, {before.data, before.size - rest->size}, next.payload};
    return true;
}

bool tap_wire_next(tap_bytes *rest, uint32_t number, tap_bytes *item) {
    for (field next; take_numbered(rest, number, &next);) {
        if (next.type == PB_WT_STRING) {
            *item = next.payload;
            return true;
        }
    }
    return false;
}

size_t tap_wire_count(tap_bytes message, uint32_t number) {
    size_t count = 0;
    for (tap_bytes item; tap_wire_next(&message, number, &item);) {
        count++;
    }
    return count;
}

bool tap_wire_has(tap_bytes message, uint32_t number) {
    field found;
    return take_numbered(&message, number, &found);
}

int64_t tap_wire_int(tap_bytes message, uint32_t number) {
    return (int64_t)last_of(message, number, PB_WT_VARINT).varint;
}

float tap_wire_float(tap_bytes message, uint32_t number) {
    const tap_bytes payload = last_of(message, number, PB_WT_32BIT).payload;
    float value = 0;
    if (payload.data) {
        memcpy(&value, payload.data, sizeof value);
    }
    return value;
}

tap_bytes tap_wire_bytes(tap_bytes message, uint32_t number) {
    return last_of(message, number, PB_WT_STRING).payload;
}

bool tap_wire_is(tap_bytes message, uint32_t number, const char *text) {
    const tap_bytes bytes = tap_wire_bytes(message, number);
    return bytes.data && bytes.size == strlen(text) && memcmp(bytes.data, text, bytes.size) == 0;
}

const char *tap_wire_string(tap_bytes message, uint32_t number, tap_arena *arena) {
    const tap_bytes text = tap_wire_bytes(message, number);
    return tap_arena_string(arena, (const char *)text.data, text.size);
}

const char **tap_wire_strings(tap_bytes message, uint32_t number, tap_arena *arena, size_t *count) {
    const char **strings = TAP_NEW(arena, const char *, tap_wire_count(message, number));
    *count = 0;
    for (tap_bytes text; strings && tap_wire_next(&message, number, &text); ++*count) {
        strings[*count] = tap_arena_string(arena, (const char *)text.data, text.size);
        if (!strings[*count]) {
            return NULL;
        }
    }
    return strings;
}

// An unpacked number has the same payload as a packed list of one. NULL `values` only counts.
static bool unpack(tap_bytes payload, size_t width, char *values, size_t *count) {
    if (width) {
        if (values) {
            memcpy(values + *count * width, payload.data, payload.size);
        }
        *count += payload.size / width;
        return payload.size % width == 0;
    }
    pb_istream_t stream = pb_istream_from_buffer(payload.data, payload.size);
    for (uint64_t value = 0; stream.bytes_left; ++*count) {
        if (!pb_decode_varint(&stream, &value)) {
            return false;
        }
        if (values) {
            memcpy(values + *count * sizeof value, &value, sizeof value);
        }
    }
    return true;
}

static bool unpack_all(tap_bytes message, uint32_t number, size_t width, char *values,
                       size_t *count) {
    *count = 0;
    for (field next; take_numbered(&message, number, &next);) {
        if (!unpack(next.payload, width, values, count)) {
            return false;
        }
    }
    return true;
}

tap_status tap_wire_numbers(tap_bytes message, uint32_t number, size_t width, tap_arena *arena,
                            void **values, size_t *count) {
    if (!unpack_all(message, number, width, NULL, count)) {
        return damaged();
    }
    *values = tap_arena_alloc(arena, *count, width ? width : sizeof(int64_t));
    TAP_CHECK_ALLOC(*values);
    (void)unpack_all(message, number, width, *values, count);
    return NULL;
}
