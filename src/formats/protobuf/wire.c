#include "formats/protobuf/wire.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "ONNX data is used in place");

typedef struct field {
    uint32_t number;
    tap_wire_type type;
    uint64_t varint;
    tap_bytes payload; // without its tag or length
} field;

static bool take_bytes(tap_bytes *rest, uint64_t size, tap_bytes *taken) {
    if (size > rest->size) {
        return false;
    }
    *taken = (tap_bytes){rest->data, size};
    *rest = (tap_bytes){rest->data + size, rest->size - size};
    return true;
}

// Seven bits in each byte, lowest first. The top bit of a byte says that another follows.
static bool take_varint(tap_bytes *rest, uint64_t *value, tap_bytes *taken) {
    *value = 0;
    for (size_t i = 0; i < rest->size && i < TAP_MAX_VARINT_BYTES; i++) {
        *value |= (uint64_t)(rest->data[i] & 0x7F) << (7 * i);
        if (rest->data[i] < 0x80) {
            return take_bytes(rest, i + 1, taken);
        }
    }
    return false;
}

static bool take_payload(tap_bytes *rest, field *out) {
    switch (out->type) {
    case TAP_WIRE_VARINT:
        return take_varint(rest, &out->varint, &out->payload);
    case TAP_WIRE_BYTES:
        return take_varint(rest, &out->varint, &out->payload) &&
               take_bytes(rest, out->varint, &out->payload);
    case TAP_WIRE_FIXED32:
        return take_bytes(rest, sizeof(uint32_t), &out->payload);
    case TAP_WIRE_FIXED64:
        return take_bytes(rest, sizeof(uint64_t), &out->payload);
    }
    return false;
}

// Leaves `rest` as it is if the field is damaged.
static bool take_field(tap_bytes *rest, field *out) {
    tap_bytes after = *rest;
    uint64_t tag = 0;
    if (!take_varint(&after, &tag, &out->payload) || tag > UINT32_MAX) {
        return false;
    }
    *out = (field){(uint32_t)tag >> TAP_WIRE_TYPE_BITS, tag % (1U << TAP_WIRE_TYPE_BITS)};
    if (!out->number || !take_payload(&after, out)) {
        return false;
    }
    *rest = after;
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

static field last_of(tap_bytes message, uint32_t number, tap_wire_type type) {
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
        if (next.type == TAP_WIRE_BYTES) {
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
    return (int64_t)last_of(message, number, TAP_WIRE_VARINT).varint;
}

float tap_wire_float(tap_bytes message, uint32_t number) {
    const tap_bytes payload = last_of(message, number, TAP_WIRE_FIXED32).payload;
    float value = 0;
    if (payload.data) {
        memcpy(&value, payload.data, sizeof value);
    }
    return value;
}

tap_bytes tap_wire_bytes(tap_bytes message, uint32_t number) {
    return last_of(message, number, TAP_WIRE_BYTES).payload;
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
    for (uint64_t value = 0; payload.size; ++*count) {
        if (!take_varint(&payload, &value, &(tap_bytes){0})) {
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
