#include "backends/qnn/runtime/tensor.h"

#include <math.h>

#include "base/numbers.h"
#include "plan/facts/facts.h"
#include "tensor/qnn_types.h"

tap_dtype tap_qnn_storage_type(tap_dtype dtype) {
    switch (dtype) {
    case TAP_FLOAT32:
    case TAP_FLOAT16:
    case TAP_BFLOAT16:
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
    if (stored.rank <= (tensor->dtype == TAP_BOOL ? 4 : TAP_QNN_MAX_RANK)) {
        return stored;
    }
    const int64_t *last = stored.dims + stored.rank - 3;
    const int64_t rest = (int64_t)tap_shape_span(&stored, 0, stored.rank - 3);
    return (tap_shape){4, {rest, last[0], last[1], last[2]}};
}

// A constant that stands for infinity becomes FP16's largest finite value, because a mask
// multiplies it by zero. A smaller one that is still past FP16's range is a real number.
static bool values_fit(const tap_value *value) {
    const tap_tensor *constant = &value->tensor;
    const double highest = tap_dtype_highest(tap_qnn_storage_type(constant->dtype));
    const double harmless =
        tap_dtype_is_float(constant->dtype) ? TAP_STANDS_FOR_INFINITY : INFINITY;
    const bool is_known_to_fit = tap_interval_peak(tap_facts_of(value)->range) <= highest;
    const size_t count = is_known_to_fit ? 0 : tap_tensor_count(constant);
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        tap_load_doubles(tap_tensor_run(constant, done), length, values);
        for (size_t i = 0; i < length; i++) {
            if (fabs(values[i]) > highest && fabs(values[i]) < harmless) {
                return false;
            }
        }
    }
    return true;
}

const char *tap_qnn_refuses_value(const tap_value *value) {
    const tap_tensor *tensor = &value->tensor;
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
    return tap_is_constant(value) && !values_fit(value)
               ? "it has a constant too large for FP16 or int32"
               : NULL;
}

tap_tensor tap_qnn_held_form(const tap_tensor *tensor) {
    tap_tensor held = *tensor;
    held.data = NULL;
    held.storage.strides = NULL;
    if (held.storage.scale == 0) {
        held.storage.dtype = tap_qnn_storage_type(tensor->dtype);
    }
    return held;
}

tap_status tap_qnn_store(const tap_tensor *contents, tap_tensor *held) {
    TAP_TRY(tap_tensor_copy(contents, held));
    uint16_t *halves = held->data;
    const size_t count = held->storage.dtype == TAP_FLOAT16 ? tap_tensor_count(held) : 0;
    for (size_t i = 0; i < count; i++) {
        // The largest finite value is the one just below infinity.
        halves[i] = (uint16_t)(halves[i] - ((halves[i] & 0x7FFF) == 0x7C00));
    }
    return NULL;
}

void tap_qnn_tensor_describe(const char *name, qnn_role role, const tap_tensor *held,
                             tap_qnn_tensor *tensor) {
    const tap_storage *storage = &held->storage;
    const tap_shape shape = tap_qnn_held_shape(held);
    for (int axis = 0; axis < shape.rank; axis++) {
        tensor->dimensions[axis] = (uint32_t)shape.dims[axis];
    }
    tensor->bytes = (uint32_t)tap_tensor_bytes(held);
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
        tensor->described.quantization = (qnn_quantization){
            1, QNN_PER_TENSOR, {.per_tensor = {storage->scale, -storage->zero_point}}};
    }
    // Only a static tensor may have a buffer when it is created. The rest get one to execute.
    if (role == QNN_STATIC) {
        tensor->described = tap_qnn_tensor_bind(tensor, held->data);
    }
}

static tap_status set_lpbq(tap_qnn_tensor *tensor, const tap_qnn_scales *scales, tap_arena *arena) {
    const size_t channels = tensor->dimensions[scales->channel_axis];
    const uint32_t blocks = (uint32_t)(scales->count / channels);
    qnn_scale_offset *pairs = TAP_NEW(arena, qnn_scale_offset, channels);
    const uint8_t *multiples = tap_arena_copy(arena, scales->multiples, scales->count);
    qnn_lpbq *lpbq = TAP_NEW(arena, qnn_lpbq, 1);
    TAP_CHECK_ALLOC(pairs && multiples && lpbq);
    for (size_t i = 0; i < channels; i++) {
        pairs[i].scale = scales->channel_values[i];
    }
    *lpbq = (qnn_lpbq){scales->channel_axis, pairs, blocks, 4, .multiples = multiples};
    tensor->described.quantization = (qnn_quantization){1, QNN_LPBQ, {.lpbq = lpbq}};
    return NULL;
}

// NULL if memory runs out.
static uint32_t *block_shape(const tap_qnn_tensor *tensor, const tap_qnn_scales *scales,
                             tap_arena *arena) {
    uint32_t *block = TAP_NEW(arena, uint32_t, tensor->described.rank);
    for (int axis = 0; block && axis < (int)tensor->described.rank; axis++) {
        block[axis] = axis == scales->depth_axis ? (uint32_t)scales->block : 1;
    }
    return block;
}

static tap_status set_float_blocks(tap_qnn_tensor *tensor, const tap_qnn_scales *scales,
                                   tap_arena *arena) {
    uint32_t *block = block_shape(tensor, scales, arena);
    float *pairs = TAP_NEW(arena, float, 2 * scales->count);
    TAP_CHECK_ALLOC(block && pairs);
    for (size_t i = 0; i < scales->count; i++) {
        pairs[2 * i] = scales->values[i];
        pairs[2 * i + 1] = scales->offsets[i];
    }
    tensor->described.quantization = (qnn_quantization){
        1, QNN_FLOAT_BLOCKS, {.float_blocks = {(uint32_t)scales->bits, block, pairs}}};
    return NULL;
}

tap_status tap_qnn_tensor_set_scales(tap_qnn_tensor *tensor, const tap_qnn_scales *scales,
                                     tap_arena *arena) {
    qnn_quantization *q = &tensor->described.quantization;
    const uint32_t count = (uint32_t)scales->count;
    if (scales->multiples) {
        return set_lpbq(tensor, scales, arena);
    }
    if (scales->bits == 4 && !scales->block) {
        const float *values = tap_arena_copy(arena, scales->values, count * sizeof *values);
        TAP_CHECK_ALLOC(values);
        *q = (qnn_quantization){
            1, QNN_NARROW_PER_AXIS, {.narrow_per_axis = {4, scales->channel_axis, count, values}}};
        return NULL;
    }
    if (scales->offsets) {
        return set_float_blocks(tensor, scales, arena);
    }
    qnn_scale_offset *pairs = TAP_NEW(arena, qnn_scale_offset, count);
    TAP_CHECK_ALLOC(pairs);
    for (size_t i = 0; i < count; i++) {
        pairs[i].scale = scales->values[i];
    }
    if (!scales->block) {
        *q =
            (qnn_quantization){1, QNN_PER_AXIS, {.per_axis = {scales->channel_axis, count, pairs}}};
        return NULL;
    }
    uint32_t *block = block_shape(tensor, scales, arena);
    TAP_CHECK_ALLOC(block);
    *q = (qnn_quantization){1, QNN_PER_BLOCK, {.per_block = {block, pairs}}};
    return NULL;
}

qnn_tensor tap_qnn_tensor_bind(const tap_qnn_tensor *tensor, void *data) {
    qnn_tensor bound = tensor->described;
    bound.data = data;
    bound.data_size = tensor->bytes;
    return bound;
}
