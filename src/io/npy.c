#include "io/npy.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1 };

static const struct {
    const char *code;
    tap_dtype dtype;
} types[] = {
    {"f2", TAP_FLOAT16}, {"f4", TAP_FLOAT32}, {"f8", TAP_FLOAT64}, {"i1", TAP_INT8},
    {"i2", TAP_INT16},   {"i4", TAP_INT32},   {"i8", TAP_INT64},   {"u1", TAP_UINT8},
    {"u2", TAP_UINT16},  {"u4", TAP_UINT32},  {"u8", TAP_UINT64},  {"b1", TAP_BOOL},
};

// What follows `key` in the header, which is a Python dictionary; "" if it is not there.
static const char *value_of(const char *header, const char *key) {
    const char *found = strstr(header, key);
    return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static tap_status parse_type(const char *text, tap_dtype *dtype) {
    const int length = (int)strcspn(text, "'\"");
    for (size_t i = 0; i < TAP_COUNT_OF(types); i++) {
        if (length == 3 && strchr("<>|=", *text) && strncmp(text + 1, types[i].code, 2) == 0) {
            *dtype = types[i].dtype;
            return NULL;
        }
    }
    return tap_fail(TAP_UNSUPPORTED,
                    "its type '%.*s' is not a float, integer or bool; save a "
                    "plain numeric array",
                    (int)tap_min(length, 20), text);
}

static tap_status parse_shape(const char *text, tap_shape *shape) {
    *shape = (tap_shape){0};
    TAP_REQUIRE(*text == '(', "its header has no shape; save it again");
    for (text++; isdigit((unsigned char)*text); text += strspn(text, "L, ")) {
        TAP_TRY(tap_rank_check((size_t)shape->rank + 1));
        char *end = NULL;
        shape->dims[shape->rank++] = strtoll(text, &end, 10);
        text = end;
    }
    TAP_REQUIRE(*text == ')', "its header has a damaged shape; save it again");
    return tap_shape_check(shape);
}

static void swap_bytes(const tap_tensor *tensor) {
    const size_t size = tap_dtype_bytes(tensor->dtype, 1);
    char *element = tensor->data;
    for (size_t n = tap_tensor_count(tensor); n > 0; n--, element += size) {
        for (size_t i = 0; i < size / 2; i++) {
            const char kept = element[i];
            element[i] = element[size - 1 - i];
            element[size - 1 - i] = kept;
        }
    }
}

tap_status tap_npy_parse(tap_bytes file, tap_arena *arena, tap_tensor *tensor) {
    TAP_REQUIRE(file.size >= 12 && memcmp(file.data, magic, MAGIC_BYTES) == 0,
                "it is not a .npy file; write it with numpy.save");
    const size_t length_bytes = file.data[MAGIC_BYTES] == 1 ? 2 : 4;
    const size_t header_start = MAGIC_BYTES + 2 + length_bytes;
    uint32_t header_bytes = 0;
    memcpy(&header_bytes, file.data + MAGIC_BYTES + 2, length_bytes);
    TAP_REQUIRE(header_bytes <= file.size - header_start, "it is cut short; save it again");
    const char *header =
        tap_arena_string(arena, (const char *)file.data + header_start, header_bytes);
    TAP_CHECK_ALLOC(header);

    tap_dtype dtype = TAP_DTYPE_NONE;
    tap_shape shape;
    TAP_TRY(parse_type(value_of(header, "descr"), &dtype));
    TAP_TRY(parse_shape(value_of(header, "shape"), &shape));
    tap_tensor stored = tap_tensor_plain(dtype, &shape);
    stored.data = (void *)(file.data + header_start + header_bytes);
    TAP_REQUIRE(tap_tensor_bytes(&stored) <= file.size - header_start - header_bytes,
                "it is cut short of the %zu bytes that %s %s needs; save it again",
                tap_tensor_bytes(&stored), tap_dtype_name(dtype), tap_shape_text(&shape).chars);
    int64_t column_major[TAP_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++) {
        column_major[axis] = (int64_t)tap_shape_span(&shape, 0, axis);
    }
    stored.storage.strides = *value_of(header, "fortran_order") == 'T' ? column_major : NULL;
    TAP_TRY(tap_tensor_clone(&stored, arena, tensor));
    if (*value_of(header, "descr") == '>') {
        swap_bytes(tensor);
    }
    return NULL;
}

static size_t nearest_type(tap_dtype dtype) {
    if (dtype == TAP_BFLOAT16 || tap_dtype_is_small_float(dtype)) {
        dtype = TAP_FLOAT32;
    } else if (tap_dtype_bits(dtype) < 8) {
        dtype = dtype == TAP_INT4 ? TAP_INT8 : TAP_UINT8;
    }
    size_t index = 0;
    while (types[index].dtype != dtype) {
        index++;
    }
    return index;
}

tap_status tap_npy_format(const tap_tensor *tensor, tap_arena *arena, tap_bytes *file) {
    enum { HEADER_BYTES = 256, PREFIX_BYTES = MAGIC_BYTES + 4 };
    const size_t type = nearest_type(tensor->dtype);
    tap_tensor plain = tap_tensor_plain(types[type].dtype, &tensor->shape);
    char *bytes = tap_arena_data(arena, HEADER_BYTES + tap_tensor_bytes(&plain));
    TAP_CHECK_ALLOC(bytes);
    int used = sprintf(bytes, "%s%c%c%c%c{'descr': '<%s', 'fortran_order': False, 'shape': (",
                       magic, 1, 0, HEADER_BYTES - PREFIX_BYTES, 0, types[type].code);
    // The limit on elements keeps the dimensions' digits well inside the header.
    for (int axis = 0; axis < plain.shape.rank; axis++) {
        used += sprintf(bytes + used, "%lld,", (long long)plain.shape.dims[axis]);
    }
    used += sprintf(bytes + used, ")}");
    memset(bytes + used, ' ', (size_t)(HEADER_BYTES - used));
    bytes[HEADER_BYTES - 1] = '\n';
    plain.data = bytes + HEADER_BYTES;
    *file = (tap_bytes){(const uint8_t *)bytes, HEADER_BYTES + tap_tensor_bytes(&plain)};
    return tap_tensor_copy(tensor, &plain);
}
