// The one place that turns a tensor of ours into a QNN tensor. No op fills one in.

#ifndef TAP_BACKENDS_QNN_RUNTIME_TENSOR_H
#define TAP_BACKENDS_QNN_RUNTIME_TENSOR_H

#include "backends/qnn/runtime/api.h"
#include "graph/graph.h"

enum { TAP_QNN_MAX_RANK = 5 };
// Many of HTP's ops take no more axes than this.
enum { TAP_QNN_SAFE_RANK = 4 };

// It points into itself, so it must not move.
typedef struct tap_qnn_tensor {
    qnn_tensor described;
    uint32_t dimensions[TAP_MAX_RANK];
    uint32_t bytes;
} tap_qnn_tensor;

// The type in which HTP holds elements of `dtype`, or TAP_DTYPE_NONE if it has none.
tap_dtype tap_qnn_storage_type(tap_dtype dtype);
// The shape of the QNN tensor: the stored one, but [1] for a scalar and, past TAP_QNN_MAX_RANK or
// past 4 for bool, with the leading axes merged until four are left.
tap_shape tap_qnn_held_shape(const tap_tensor *tensor);
// Why HTP cannot hold a tensor, or NULL. A constant's values count too.
const char *tap_qnn_refuses_value(const tap_value *value);

// The tensor as QNN holds it, without data: dense, in its layout, and in its encoding if it has
// one.
tap_tensor tap_qnn_held_form(const tap_tensor *tensor);
// Fills a held form that has data. Infinities become FP16's largest finite values.
TAP_MUST_USE tap_status tap_qnn_store(const tap_tensor *contents, tap_tensor *held);
// Neither `name` nor a static tensor's data is copied.
void tap_qnn_tensor_describe(const char *name, qnn_role role, const tap_tensor *held,
                             tap_qnn_tensor *tensor);

// Scales of a weight or a bias: one for each channel, or for each block of each channel.
typedef struct tap_qnn_scales {
    size_t bits; // 4-bit steps still take a byte each
    int channel_axis;
    int depth_axis;
    size_t block; // the elements along the depth that share a scale; 0 for all
    size_t count;
    float *values;  // channel-major
    float *offsets; // if set, the blocks are not symmetric: these are added to their steps
    // If these are set, each block's scale is its multiple of its channel's: that is LPBQ.
    uint8_t *multiples;
    float *channel_values;
} tap_qnn_scales;

// Replaces a tensor's one scale. The library may keep what this puts in `arena`.
TAP_MUST_USE tap_status tap_qnn_tensor_set_scales(tap_qnn_tensor *tensor,
                                                  const tap_qnn_scales *scales, tap_arena *arena);

static inline bool tap_qnn_is_encoded(const tap_value *value) {
    return value && value->tensor.storage.scale != 0;
}

static inline bool tap_same_encoding(const tap_storage *a, const tap_storage *b) {
    return a->dtype == b->dtype && a->scale == b->scale && a->zero_point == b->zero_point;
}

// Gives a value the type, scale and zero point of `encoding`, if that has a scale.
static inline void tap_set_encoding(tap_value *value, const tap_storage *encoding) {
    if (encoding->scale != 0) {
        value->tensor.storage.dtype = encoding->dtype;
        value->tensor.storage.scale = encoding->scale;
        value->tensor.storage.zero_point = encoding->zero_point;
    }
}

// The tensor with `data` attached, for an execute call.
qnn_tensor tap_qnn_tensor_bind(const tap_qnn_tensor *tensor, void *data);

#endif
