#include "backends/qnn/window.h"

// Ceil mode is more padding at the end.
static double padding_after(const tap_window_axis *axis) {
    return (double)(axis->pad_after + tap_max(tap_window_overhang(axis), 0));
}

tap_qnn_param tap_qnn_pair(const char *name, int64_t height, int64_t width) {
    return (tap_qnn_param){name, TAP_UINT32, {1, {2}}, {(double)height, (double)width}};
}

tap_status tap_qnn_add_windowed(tap_qnn_builder *b, const tap_window *window, tap_qnn_op *op) {
    const tap_window_axis *h = &window->axes[1];
    const tap_window_axis *w = &window->axes[2];
    op->params[0] = tap_qnn_pair("stride", h->stride, w->stride);
    op->params[1] = (tap_qnn_param){
        "pad_amount",
        TAP_UINT32,
        {2, {2, 2}},
        {(double)h->pad_before, padding_after(h), (double)w->pad_before, padding_after(w)}};
    const tap_shape *x = &tap_input(b->node, 0)->shape;
    const tap_shape *y = &tap_output(b->node, 0)->shape;
    const tap_shape input = {4, {x->dims[0], h->input, w->input, x->dims[1]}};
    const tap_shape output = {4, {y->dims[0], h->output, w->output, y->dims[1]}};
    TAP_TRY(tap_qnn_reshape(b, "image", &input, &op->inputs[0]));
    return tap_qnn_add_as(b, op, &output);
}
