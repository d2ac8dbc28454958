// The types and parameters of the QNN ops that several lowerings use. None has its values yet.

#ifndef TAP_BACKENDS_QNN_RECIPES_H
#define TAP_BACKENDS_QNN_RECIPES_H

#include "backends/qnn/builder.h"

// Axis i of the result is axis `order[i]`.
tap_qnn_op tap_qnn_transposition(const int *order, int rank);
// Keeps `count` positions of one axis from `start`, `step` apart. The step may be negative.
tap_qnn_op tap_qnn_slice(const tap_shape *shape, int axis, int64_t start, int64_t step,
                         int64_t count);
tap_qnn_op tap_qnn_gather(int axis);
tap_qnn_op tap_qnn_concat(int axis);
tap_qnn_op tap_qnn_matmul(bool transposes_left, bool transposes_right);

#endif
