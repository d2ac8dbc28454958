// The weights and bias of a convolution or a fully connected layer, in a form that HTP computes
// rightly: FP16, or fixed point for each tensor, channel or block.

#ifndef TAP_BACKENDS_QNN_BUILDER_WEIGHTS_H
#define TAP_BACKENDS_QNN_BUILDER_WEIGHTS_H

#include "backends/qnn/builder/expr.h"

// How QNN wants the node's input 1.
typedef struct tap_qnn_filter {
    tap_shape shape;
    int64_t strides[TAP_QNN_MAX_RANK]; // of the source's elements, along each axis of `shape`
    int channel_axis;                  // that of the output's channels; -1 if no one axis is
    // If the weights are one matrix, the axis that is summed over; else -1. Only a matrix may have
    // blocks, or be quantised while the activations are not.
    int depth_axis;
} tap_qnn_filter;

// Whether a value is known when the graph is built: a constant, quantised or not, or left out.
bool tap_qnn_is_weight(const tap_value *value);

// Sets inputs 1 and 2 of `op`, a product of `x` whose encoding is set, and whether it needs floats.
// `bias` may be NULL.
TAP_MUST_USE tap_status tap_qnn_set_weights(const tap_expr *x, const tap_qnn_filter *filter,
                                            tap_value *bias, tap_expr *op);

#endif
