#include "formats/mnn/data.h"

#include <string.h>

#include "base/path.h"
#include "formats/mnn/importer.h"

// Anything smaller is copied, so that it keeps no page of the file in memory.
enum { LARGEST_COPY_BYTES = 4096 };
enum { LONGEST_TEXT = 4096 };

const char *tap_mnn_text(tap_mnn_emitter *e, tap_vector chars) {
    const char *text = chars.count ? tap_arena_string(&e->arena, (const char *)chars.data,
                                                      tap_min_size(chars.count, LONGEST_TEXT))
                                   : "";
    if (!text) {
        tap_mnn_fail(e, tap_out_of_memory());
    }
    return text ? text : "";
}

tap_ints tap_mnn_int_field(tap_mnn_emitter *e, tap_table table, size_t slot) {
    const tap_vector vector = tap_table_vector(table, slot, sizeof(int32_t));
    int64_t *ints = vector.data ? TAP_NEW(&e->arena, int64_t, vector.count) : NULL;
    if (vector.data && !ints) {
        tap_mnn_fail(e, tap_out_of_memory());
    }
    for (size_t i = 0; ints && i < vector.count; i++) {
        ints[i] = tap_vector_int(vector, i);
    }
    return (tap_ints){ints, ints ? vector.count : 0};
}

enum { FLOAT = 1, DOUBLE, INT32, UINT8, INT8 = 6, INT64 = 9, BOOL, QINT8, QUINT8, HALF = 19 };

tap_status tap_mnn_read_dtype(int32_t number, tap_dtype *dtype) {
    static const tap_dtype dtypes[] = {
        [FLOAT] = TAP_FLOAT32, [DOUBLE] = TAP_FLOAT32, [HALF] = TAP_FLOAT32, [INT32] = TAP_INT32,
        [INT64] = TAP_INT32,   [BOOL] = TAP_INT32,     [INT8] = TAP_INT8,    [QINT8] = TAP_INT8,
        [UINT8] = TAP_UINT8,   [QUINT8] = TAP_UINT8,
    };
    *dtype = (size_t)number < TAP_COUNT_OF(dtypes) ? dtypes[number] : TAP_DTYPE_NONE;
    return *dtype ? NULL : TAP_MNN_LACKS("MNN's data type %d", (int)number);
}

tap_mnn_format tap_mnn_read_format(tap_table table, size_t slot, tap_mnn_format absent) {
    const int8_t format = tap_table_byte(table, slot, (int8_t)absent);
    return format == TAP_MNN_NHWC || format == TAP_MNN_NC4HW4 ? (tap_mnn_format)format
                                                              : TAP_MNN_NCHW;
}

tap_status tap_mnn_read_shape(tap_table table, size_t slot, tap_shape *shape) {
    const tap_vector dims = tap_table_vector(table, slot, sizeof(int32_t));
    TAP_TRY(tap_rank_check(dims.count));
    *shape = (tap_shape){(int)dims.count};
    for (int axis = 0; axis < shape->rank; axis++) {
        shape->dims[axis] = tap_vector_int(dims, (size_t)axis);
    }
    return NULL;
}

static tap_tensor vector_of(tap_mnn_emitter *e, tap_bytes bytes, tap_dtype dtype) {
    const size_t count = bytes.size / tap_dtype_bytes(dtype, 1);
    tap_tensor vector = tap_tensor_plain(dtype, &(tap_shape){1, {(int64_t)count}});
    vector.is_mapped = bytes.size > LARGEST_COPY_BYTES;
    vector.data =
        vector.is_mapped ? (void *)bytes.data : tap_arena_copy(e->lasting, bytes.data, bytes.size);
    if (!vector.data) {
        tap_mnn_fail(e, tap_out_of_memory());
        vector.shape.dims[0] = 0;
    }
    return vector;
}

tap_tensor tap_mnn_inline_vector(tap_mnn_emitter *e, tap_table table, size_t slot,
                                 tap_dtype dtype) {
    const size_t size = tap_dtype_bytes(dtype, 1);
    const tap_vector own = tap_table_vector(table, slot, size);
    return vector_of(e, (tap_bytes){own.data, own.count * size}, dtype);
}

// A worker has no path, but has been sent the files that the host found.
static const char *weight_file(tap_onnx_files *files) {
    static const char suffix[] = ".weight";
    for (size_t i = 0; !files->path && i < files->contents.external_count; i++) {
        const char *location = files->contents.external[i].location;
        const char *dot = strrchr(location, '.');
        if (dot && strcmp(dot, suffix) == 0) {
            return location;
        }
    }
    return tap_arena_format(&files->arena, "%s%s",
                            files->path ? tap_file_name(files->path) : "model.mnn", suffix);
}

static tap_status find_part(tap_mnn_emitter *e, const tap_mnn_op *op, tap_vector external,
                            size_t part, tap_bytes *bytes) {
    tap_onnx_files *files = &op->importer->model->files;
    const char *location =
        tap_mnn_text(e, tap_table_vector(op->table, TAP_MNN_OP_EXTERNAL_PATH, 1));
    location = *location ? tap_arena_format(&files->arena, "%s", location) : weight_file(files);
    TAP_CHECK_ALLOC(location);
    TAP_TRY(tap_onnx_files_beside(files, location, bytes));
    for (size_t i = 0; i <= part + 1; i++) {
        const uint64_t size = (uint64_t)tap_vector_long(external, i);
        TAP_REQUIRE(size <= bytes->size,
                    "its data lies past the end of '%s', which is cut short or of another model; "
                    "copy both files again",
                    location);
        *bytes = i <= part ? (tap_bytes){bytes->data + size, bytes->size - (size_t)size}
                           : (tap_bytes){bytes->data, (size_t)size};
    }
    return NULL;
}

tap_status tap_mnn_read_vector(tap_mnn_emitter *e, const tap_mnn_op *op, tap_mnn_place place,
                               tap_dtype dtype, tap_tensor *vector) {
    const tap_vector external = tap_table_vector(op->params, place.external_slot, sizeof(int64_t));
    if (!tap_vector_long(external, place.part + 1)) {
        *vector = tap_mnn_inline_vector(e, place.table, place.slot, dtype);
        return NULL;
    }
    tap_bytes bytes;
    TAP_TRY(find_part(e, op, external, place.part, &bytes));
    *vector = vector_of(e, bytes, dtype);
    return NULL;
}

static tap_status reshape(tap_arena *arena, tap_tensor *vector, const tap_shape *shape) {
    TAP_TRY(tap_shape_check(shape));
    TAP_REQUIRE(tap_tensor_count(vector) == tap_shape_count(shape),
                "it has %zu values where %s needs %zu; convert the model again",
                tap_tensor_count(vector), tap_shape_text(shape).chars, tap_shape_count(shape));
    vector->shape = *shape;
    if (vector->dtype != TAP_FLOAT16) {
        return NULL;
    }
    tap_tensor halves = *vector;
    halves.dtype = TAP_FLOAT32;
    TAP_TRY(tap_tensor_clone(&halves, arena, vector));
    if (halves.is_mapped) {
        tap_release_pages(halves.data, tap_tensor_bytes(&halves));
    }
    return NULL;
}

tap_mnn_value *tap_mnn_shaped(tap_mnn_emitter *e, tap_tensor vector, const tap_shape *shape) {
    tap_status status = reshape(e->lasting, &vector, shape);
    return status ? tap_mnn_fail(e, status) : tap_mnn_constant(e, &vector);
}

tap_status tap_mnn_read_blob(tap_mnn_emitter *e, tap_mnn_op *op) {
    enum { DIMS, FORMAT, TYPE, UINT8S, INT8S, INT32S, FLOAT32S = 7, EXTERNAL = 9 };
    const int32_t type = tap_table_int(op->params, TYPE, FLOAT);
    tap_dtype dtype = TAP_DTYPE_NONE;
    tap_shape shape;
    TAP_TRY(tap_mnn_read_dtype(type, &dtype));
    TAP_TRY(tap_mnn_read_shape(op->params, DIMS, &shape));
    const size_t slot = type == HALF || dtype == TAP_UINT8 ? UINT8S
                        : dtype == TAP_FLOAT32             ? FLOAT32S
                        : dtype == TAP_INT32               ? INT32S
                                                           : INT8S;
    tap_tensor vector;
    TAP_TRY(tap_mnn_read_vector(e, op, (tap_mnn_place){op->params, slot, EXTERNAL},
                                type == HALF ? TAP_UINT8 : dtype, &vector));
    vector = type == HALF ? tap_mnn_as_halves(vector) : vector;
    op->format = tap_mnn_read_format(op->params, FORMAT, TAP_MNN_NCHW);
    return tap_mnn_give(op, tap_mnn_shaped(e, vector, &shape));
}
