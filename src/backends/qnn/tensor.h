// The one place that turns a tensor of ours into a QNN tensor. No op fills one in.

#ifndef TAP_BACKENDS_QNN_TENSOR_H
#define TAP_BACKENDS_QNN_TENSOR_H

#include "backends/qnn/api.h"
#include "tensor/tensor.h"

enum { TAP_QNN_MAX_RANK = 5 };

// It points into itself, so it must not move.
typedef struct tap_qnn_tensor {
    qnn_tensor described;
    uint32_t dimensions[TAP_MAX_RANK];
    uint32_t bytes;
} tap_qnn_tensor;

// The type in which HTP holds elements of `dtype`, or TAP_DTYPE_NONE if it has none.
tap_dtype tap_qnn_storage_type(tap_dtype dtype);
// The shape of the QNN tensor: the stored one, but [1] for a scalar and, past TAP_QNN_MAX_RANK,
// with the leading axes merged until four are left.
tap_shape tap_qnn_held_shape(const tap_tensor *tensor);
// Why HTP cannot hold a tensor, or NULL. A constant's values count too.
const char *tap_qnn_refuses_tensor(const tap_tensor *tensor, bool is_constant);

// Describes `source` as QNN will hold it: dense, in its layout, as `stored_type`. The contents of
// a static tensor are converted into `arena`. `name` is not copied.
TAP_MUST_USE tap_status tap_qnn_tensor_describe(const char *name, qnn_role role,
                                                const tap_tensor *source, tap_dtype stored_type,
                                                tap_arena *arena, tap_qnn_tensor *tensor);

// The tensor with `data` attached, for an execute call.
qnn_tensor tap_qnn_tensor_bind(const tap_qnn_tensor *tensor, void *data);

#endif
