// What Conv and the pools share. One spatial axis is treated as an image of height 1.

#ifndef TAP_BACKENDS_QNN_WINDOW_H
#define TAP_BACKENDS_QNN_WINDOW_H

#include "backends/qnn/builder.h"
#include "ops/layers/window.h"

tap_qnn_param tap_qnn_pair(const char *name, int64_t height, int64_t width);
// Sets the first two parameters, and adds the op between whatever reshapes make it 2-D.
TAP_MUST_USE tap_status tap_qnn_add_windowed(tap_qnn_builder *builder, const tap_window *window,
                                             tap_qnn_op *op);

#endif
