#include "backends/qnn/tensor.h"

#include <math.h>

#include "base/numbers.h"
#include "tensor/qnn_types.h"

// A constant this large stands for infinity, as the lowest float does in an attention mask. It
// becomes FP16's largest finite value, because a mask multiplies it by zero. A smaller one that is
// still past FP16's range is a real number, and cannot be changed without changing the result.
#define STANDS_FOR_INFINITY 1e9

tap_dtype tap_qnn_storage_type(tap_dtype dtype) {
    switch (dtype) {
    case TAP_FLOAT32:
    case TAP_FLOAT16:
        return TAP_FLOAT16;
    case TAP_INT64:
    case TAP_INT32:
    case TAP_INT16:
    case TAP_UINT16:
    case TAP_INT8:
    case TAP_UINT8:
        return TAP_INT32;
    case TAP_BOOL:
        return TAP_BOOL;
    default:
        return TAP_DTYPE_NONE;
    }
}

tap_shape tap_qnn_held_shape(const tap_tensor *tensor) {
    const tap_shape padded = tap_shape_pad(&tensor->shape, 1);
    const tap_shape stored = tap_shape_stored(&padded, tensor->storage.layout);
    if (stored.rank <= TAP_QNN_MAX_RANK) {
        return stored;
    }
    const int64_t *last = stored.dims + stored.rank - 3;
    const int64_t rest = (int64_t)tap_shape_span(&stored, 0, stored.rank - 3);
    return (tap_shape){4, {rest, last[0], last[1], last[2]}};
}

static bool values_fit(const tap_tensor *constant) {
    const double highest = tap_dtype_highest(tap_qnn_storage_type(constant->dtype));
    const double harmless = tap_dtype_is_float(constant->dtype) ? STANDS_FOR_INFINITY : INFINITY;
    const size_t count = tap_tensor_count(constant);
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        tap_load_reals(tap_tensor_run(constant, done), length, values);
        for (size_t i = 0; i < length; i++) {
            if (fabs(values[i]) > highest && fabs(values[i]) < harmless) {
                return false;
            }
        }
    }
    return true;
}

const char *tap_qnn_refuses_tensor(const tap_tensor *tensor, bool is_constant) {
    const tap_dtype stored = tap_qnn_storage_type(tensor->dtype);
    if (!stored) {
        return "it has a tensor of a type that HTP cannot hold";
    }
    if (!tap_tensor_count(tensor)) {
        return "it has an empty tensor";
    }
    if (tap_dtype_bytes(stored, tap_tensor_count(tensor)) > UINT32_MAX) {
        return "it has a tensor of 4 GiB or more";
    }
    return is_constant && !values_fit(tensor) ? "it has a constant too large for FP16 or int32"
                                              : NULL;
}

static void describe(const char *name, qnn_role role, const tap_tensor *form,
                     tap_qnn_tensor *tensor) {
    const tap_storage *storage = &form->storage;
    const tap_shape shape = tap_qnn_held_shape(form);
    for (int axis = 0; axis < shape.rank; axis++) {
        tensor->dimensions[axis] = (uint32_t)shape.dims[axis];
    }
    tensor->bytes = (uint32_t)tap_tensor_bytes(form);
    tensor->described = (qnn_tensor){
        .version = 2,
        .name = name,
        .role = role,
        .data_type = tap_qnn_data_type(storage),
        .quantization = {QNN_UNDEFINED, QNN_UNDEFINED},
        .rank = (uint32_t)shape.rank,
        .dimensions = tensor->dimensions,
        .sparse_layout = QNN_UNDEFINED,
    };
    if (storage->scale != 0) {
        tensor->described.quantization =
            (qnn_quantization){1, 0, {.per_tensor = {storage->scale, -storage->zero_point}}};
    }
}

static tap_status store(const tap_tensor *contents, tap_tensor *stored, tap_arena *arena) {
    TAP_TRY(tap_tensor_allocate(stored, arena));
    TAP_TRY(tap_tensor_copy(contents, stored));
    uint16_t *halves = stored->data;
    const size_t count = stored->storage.dtype == TAP_FLOAT16 ? tap_tensor_count(stored) : 0;
    for (size_t i = 0; i < count; i++) {
        // The largest finite value is the one just below infinity.
        halves[i] = (uint16_t)(halves[i] - ((halves[i] & 0x7FFF) == 0x7C00));
    }
    return NULL;
}

tap_status tap_qnn_tensor_describe(const char *name, qnn_role role, const tap_tensor *source,
                                   tap_dtype stored_type, tap_arena *arena,
                                   tap_qnn_tensor *tensor) {
    tap_tensor form = *source;
    form.storage.dtype = stored_type;
    form.storage.strides = NULL;
    describe(name, role, &form, tensor);
    // Only a static tensor may have a buffer when it is created. The rest get one to execute.
    if (role == QNN_STATIC) {
        TAP_TRY(store(source, &form, arena));
        tensor->described = tap_qnn_tensor_bind(tensor, form.data);
    }
    return NULL;
}

qnn_tensor tap_qnn_tensor_bind(const tap_qnn_tensor *tensor, void *data) {
    qnn_tensor bound = tensor->described;
    bound.data = data;
    bound.data_size = tensor->bytes;
    return bound;
}
