// Changes one field of a protobuf message, at any depth, and mends the lengths around it. Most
// changes of plain bytes would never get past the wire format.

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "formats/protobuf/message.h"
#include "formats/protobuf/wire.h"
#include "support.h"

enum { VARINT = 0, DELIMITED = 2, ROOM_TO_GROW = 16, DEEPEST = 12 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);

static size_t below(unsigned *seed, size_t bound) {
    return (size_t)rand_r(seed) % bound;
}

static int64_t pick_number(unsigned *seed) {
    static const int64_t edges[] = {INT64_MIN, INT32_MIN, 65536,     INT32_MAX,
                                    1LL << 32, 1LL << 36, 1LL << 62, INT64_MAX};
    return below(seed, 4) ? (int64_t)below(seed, 28) - 4 : edges[below(seed, TAP_COUNT_OF(edges))];
}

static void put_changed_bytes(tap_message *out, tap_wire_field field, unsigned *seed) {
    size_t size = field.payload.size;
    uint8_t *bytes = tap_arena_data(out->arena, size + ROOM_TO_GROW);
    if (!bytes) {
        return;
    }
    memcpy(bytes, field.payload.data, size);
    if (size && size % sizeof(int64_t) == 0 && below(seed, 2)) { // perhaps a shape, or axes
        const int64_t number = pick_number(seed);
        memcpy(bytes + below(seed, size / sizeof number) * sizeof number, &number, sizeof number);
    } else {
        size = LLVMFuzzerMutate(bytes, size, size + ROOM_TO_GROW);
    }
    tap_put_bytes(out, field.number, (tap_bytes){bytes, size});
}

static tap_message changed_message(tap_bytes message, int depth, tap_arena *arena, unsigned *seed);

static void put_changed_field(tap_message *out, tap_wire_field field, int depth, unsigned *seed) {
    const int kind = field.whole.data[0] & 7;
    if (below(seed, 16) == 0) {
        for (size_t copies = 2 * below(seed, 2); copies > 0; copies--) {
            tap_put_encoded(out, field.whole);
        }
    } else if (kind == VARINT) {
        tap_put_int(out, field.number, pick_number(seed));
    } else if (kind != DELIMITED) {
        tap_put_float(out, field.number, (float)pick_number(seed) / 2);
    } else if (depth < DEEPEST && field.payload.size && succeeds(tap_wire_check(field.payload))) {
        tap_put_message(out, field.number,
                        changed_message(field.payload, depth + 1, out->arena, seed));
    } else {
        put_changed_bytes(out, field, seed);
    }
}

// Near the top a field is chosen by its size, which leads into the graph; further down, evenly.
static tap_message changed_message(tap_bytes message, int depth, tap_arena *arena, unsigned *seed) {
    tap_wire_field chosen = {0};
    size_t total = 0;
    tap_bytes rest = message;
    for (tap_wire_field field; tap_wire_take(&rest, &field);) {
        const size_t weight = depth == 0 ? field.whole.size : 1;
        total += weight;
        chosen = below(seed, total) < weight ? field : chosen;
    }
    tap_message out = {arena};
    if (chosen.whole.data) {
        const size_t start = (size_t)(chosen.whole.data - message.data);
        const size_t end = start + chosen.whole.size;
        tap_put_encoded(&out, (tap_bytes){message.data, start});
        put_changed_field(&out, chosen, depth, seed);
        tap_put_encoded(&out, (tap_bytes){message.data + end, message.size - end});
    }
    return out;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    if (below(&seed, 16) == 0) {
        return LLVMFuzzerMutate(data, size, max_size);
    }
    tap_arena arena = {0};
    const tap_message changed = changed_message((tap_bytes){data, size}, 0, &arena, &seed);
    tap_bytes flat;
    if (succeeds(tap_message_flatten(&changed, &flat)) && flat.size && flat.size <= max_size) {
        size = flat.size;
        memcpy(data, flat.data, size);
    }
    tap_arena_release(&arena);
    return size;
}
