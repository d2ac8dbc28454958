#include "backends/qnn/compose/window.h"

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

static tap_shape as_image(const tap_value *value) {
    const tap_shape held = tap_qnn_held_shape(&value->tensor);
    return held.rank == 3 ? (tap_shape){4, {held.dims[0], 1, held.dims[1], held.dims[2]}} : held;
}

tap_status tap_qnn_add_windowed(tap_qnn_builder *builder, const tap_window *window,
                                tap_qnn_op *op) {
    const int first = tap_qnn_first_window_axis(builder->node);
    op->params[0] = TAP_QNN_PER_AXIS(builder->node, window, "stride", stride);
    op->params[1] = (tap_qnn_param){"pad_amount", TAP_UINT32, {2, {TAP_WINDOW_AXES - first, 2}}};
    double *amount = op->params[1].values;
    for (const tap_window_axis *axis = window->axes + first; axis < window->axes + TAP_WINDOW_AXES;
         axis++) {
        *amount++ = (double)axis->pad_before;
        // Ceil mode is more padding at the end.
        *amount++ = (double)(axis->pad_after + tap_max(tap_window_overhang(axis), 0));
    }
    const tap_shape input = as_image(op->inputs[0]);
    const tap_shape output = as_image(op->output);
    TAP_TRY(tap_qnn_reshape(builder, "image", &input, &op->inputs[0]));
    return tap_qnn_add_as(builder, op, &output);
}
