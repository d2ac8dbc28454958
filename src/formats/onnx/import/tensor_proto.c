#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "formats/onnx/fields.h"
#include "formats/onnx/import/proto.h"
#include "formats/protobuf/wire.h"

// Smaller tensors are copied, which aligns them and lets the pages around them go.
enum { LARGEST_COPY_BYTES = 4096 };

tap_status tap_read_dims(tap_bytes message, uint32_t field, tap_arena *arena, tap_shape *shape) {
    void *dims = NULL;
    size_t rank = 0;
    TAP_TRY(tap_wire_numbers(message, field, 0, arena, &dims, &rank));
    TAP_TRY(tap_rank_check(rank));
    *shape = (tap_shape){.rank = (int)rank};
    memcpy(shape->dims, dims, rank * sizeof *shape->dims);
    return tap_shape_check(shape);
}

static tap_status read_size(const char *key, const char *text, size_t *size) {
    char *end = NULL;
    errno = 0;
    *size = strtoull(text, &end, 10);
    TAP_REQUIRE(*text >= '0' && *text <= '9' && !*end && !errno,
                "the %s of its external data is '%s', which is not a number of bytes", key, text);
    return NULL;
}

static tap_status find_external(tap_onnx_files *files, tap_bytes message, size_t needed,
                                tap_bytes *data) {
    const char *location = "";
    size_t offset = 0;
    size_t length = needed;
    for (tap_bytes entry; tap_wire_next(&message, TENSOR_EXTERNAL_DATA, &entry);) {
        const char *key = tap_wire_string(entry, ENTRY_KEY, &files->arena);
        const char *value = tap_wire_string(entry, ENTRY_VALUE, &files->arena);
        TAP_CHECK_ALLOC(key && value);
        if (strcmp(key, "location") == 0) {
            location = value;
        } else if (strcmp(key, "offset") == 0) {
            TAP_TRY(read_size(key, value, &offset));
        } else if (strcmp(key, "length") == 0) {
            TAP_TRY(read_size(key, value, &length));
            length = length ? length : needed; // as in ONNX Runtime
        }
    }
    tap_bytes file;
    TAP_TRY(tap_onnx_files_beside(files, location, &file));
    TAP_REQUIRE(offset <= file.size && length <= file.size - offset,
                "it needs %zu bytes at offset %zu of '%s', which has %zu; copy that file again",
                length, offset, location, file.size);
    *data = (tap_bytes){file.data + offset, length};
    return NULL;
}

// Reads the field that holds this type as a list of numbers, and gives it as raw data would be.
static tap_status read_listed(tap_bytes message, tap_dtype dtype, tap_arena *arena,
                              tap_bytes *data) {
    const size_t size = tap_dtype_bytes(dtype, 1);
    void *values = NULL;
    size_t count = 0;
    if (dtype == TAP_FLOAT32 || dtype == TAP_FLOAT64) {
        const uint32_t number = dtype == TAP_FLOAT32 ? TENSOR_FLOAT_DATA : TENSOR_DOUBLE_DATA;
        TAP_TRY(tap_wire_numbers(message, number, size, arena, &values, &count));
    } else {
        uint32_t number = dtype == TAP_INT64 ? TENSOR_INT64_DATA : TENSOR_INT32_DATA;
        number = dtype == TAP_UINT32 || dtype == TAP_UINT64 ? TENSOR_UINT64_DATA : number;
        TAP_TRY(tap_wire_numbers(message, number, 0, arena, &values, &count));
        // Each varint holds the bits of one element, or of two 4-bit ones.
        for (size_t i = 0; i < count; i++) {
            memmove((char *)values + i * size, (int64_t *)values + i, size);
        }
    }
    *data = (tap_bytes){values, count * size};
    return NULL;
}

static tap_status read_tensor(tap_onnx_files *files, tap_bytes message, tap_tensor *tensor) {
    tap_dtype dtype = TAP_DTYPE_NONE;
    tap_shape shape;
    TAP_TRY(tap_dtype_from_onnx(tap_wire_int(message, TENSOR_DATA_TYPE), &dtype));
    TAP_TRY(tap_read_dims(message, TENSOR_DIMS, &files->arena, &shape));
    *tensor = tap_tensor_plain(dtype, &shape);
    const size_t needed = tap_tensor_bytes(tensor);

    tap_bytes data = tap_wire_bytes(message, TENSOR_RAW_DATA);
    if (tap_wire_int(message, TENSOR_DATA_LOCATION) == 1) {
        TAP_TRY(find_external(files, message, needed, &data));
    }
    tensor->is_mapped = data.size != 0;
    if (!tensor->is_mapped) {
        TAP_TRY(read_listed(message, dtype, &files->arena, &data));
    }
    TAP_REQUIRE(data.size == needed, "%s %s needs %zu bytes of data, but it has %zu",
                tap_dtype_name(dtype), tap_shape_text(&shape).chars, needed, data.size);
    tensor->data = (void *)data.data;
    if (tensor->is_mapped && needed <= LARGEST_COPY_BYTES) {
        tensor->is_mapped = false;
        tensor->data = tap_arena_copy(&files->arena, data.data, needed);
        TAP_CHECK_ALLOC(tensor->data);
    }
    return NULL;
}

tap_status tap_read_tensor_proto(tap_onnx_files *files, tap_bytes message, const char **name,
                                 tap_tensor *tensor) {
    TAP_TRY(tap_wire_check(message));
    *name = tap_wire_string(message, TENSOR_NAME, &files->arena);
    TAP_CHECK_ALLOC(*name);
    TAP_TRY_IN(read_tensor(files, message, tensor), "tensor '%s'", *name);
    return NULL;
}
