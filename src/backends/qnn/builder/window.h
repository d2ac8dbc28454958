// What the convolutions and the pools share. One spatial axis is treated as an image of height 1.

#ifndef TAP_BACKENDS_QNN_BUILDER_WINDOW_H
#define TAP_BACKENDS_QNN_BUILDER_WINDOW_H

#include "backends/qnn/builder/expr.h"
#include "ops/layers/window.h"

// The first of a window's axes that QNN is told of: 0 for a volume, else 1.
int tap_qnn_first_window_axis(const tap_node *node);

// A parameter that holds one member of each of those axes.
#define TAP_QNN_PER_AXIS(node, window, name, member)                                               \
    tap_qnn_per_axis(                                                                              \
        node, name,                                                                                \
        (int64_t[]){(window)->axes[0].member, (window)->axes[1].member, (window)->axes[2].member})
tap_qnn_param tap_qnn_per_axis(const tap_node *node, const char *name,
                               const int64_t values[TAP_WINDOW_AXES]);
tap_qnn_param tap_qnn_pair(const char *name, int64_t height, int64_t width);

// Completes an op of `x`: sets its first two parameters, and gives both sides the rank of an image.
// `result` is the shape that it gives.
tap_expr *tap_windowed(tap_expr op, tap_expr *x, const tap_window *window, tap_shape result);

#endif
