#include "backends/qnn/builder/window.h"

int tap_qnn_first_window_axis(const tap_node *node) {
    return tap_input(node, 0)->shape.rank == 5 ? 0 : 1;
}

tap_qnn_param tap_qnn_per_axis(const tap_node *node, const char *name,
                               const int64_t values[TAP_WINDOW_AXES]) {
    const int first = tap_qnn_first_window_axis(node);
    tap_qnn_param param = {name, TAP_UINT32, {1, {TAP_WINDOW_AXES - first}}};
    for (int axis = first; axis < TAP_WINDOW_AXES; axis++) {
        param.values[axis - first] = (double)values[axis];
    }
    return param;
}

tap_qnn_param tap_qnn_pair(const char *name, int64_t height, int64_t width) {
    return (tap_qnn_param){name, TAP_UINT32, {1, {2}}, {(double)height, (double)width}};
}

static tap_shape as_image(tap_shape shape) {
    return shape.rank == 3 ? (tap_shape){4, {shape.dims[0], 1, shape.dims[1], shape.dims[2]}}
                           : shape;
}

tap_expr *tap_windowed(tap_expr op, tap_expr *x, const tap_window *window, tap_shape result) {
    const tap_node *node = x->builder->node;
    const int first = tap_qnn_first_window_axis(node);
    op.params[0] = TAP_QNN_PER_AXIS(node, window, "stride", stride);
    op.params[1] = (tap_qnn_param){"pad_amount", TAP_UINT32, {2, {TAP_WINDOW_AXES - first, 2}}};
    double *amount = op.params[1].values;
    for (const tap_window_axis *axis = window->axes + first; axis < window->axes + TAP_WINDOW_AXES;
         axis++) {
        *amount++ = (double)axis->pad_before;
        // Ceil mode is more padding at the end.
        *amount++ = (double)(axis->pad_after + tap_max(tap_window_overhang(axis), 0));
    }
    op.builder = x->builder;
    op.dtype = x->dtype;
    op.shape = as_image(result);
    op.inputs[0] = tap_viewed(x, as_image(x->shape));
    return tap_viewed(tap_expr_keep(&op), result);
}
