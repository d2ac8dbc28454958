// Conv and the pools. One spatial axis is treated as an image of height 1.

#include "backends/qnn/lowering.h"
#include "ops/layers/window.h"

static const char *refuses_conv(const tap_node *node) {
    return tap_inputs_are_constant(node, 1) ? NULL : "its weights are not constant";
}

static const char *refuses_pool(const tap_node *node) {
    const tap_window window = tap_window_of(node);
    const bool is_dilated = window.axes[1].dilation != 1 || window.axes[2].dilation != 1;
    return is_dilated ? "HTP has no dilated pools" : NULL;
}

// Ceil mode is more padding at the end.
static double padding_after(const tap_window_axis *axis) {
    return (double)(axis->pad_after + tap_max(tap_window_overhang(axis), 0));
}

static tap_qnn_param pair(const char *name, int64_t height, int64_t width) {
    return (tap_qnn_param){name, TAP_UINT32, {1, {2}}, {(double)height, (double)width}};
}

// Sets the first two parameters, and adds the op between whatever reshapes make it 2-D.
static tap_status add_windowed(tap_qnn_builder *b, const tap_window *window, tap_qnn_op *op) {
    const tap_window_axis *h = &window->axes[1];
    const tap_window_axis *w = &window->axes[2];
    op->params[0] = pair("stride", h->stride, w->stride);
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

static tap_status lower_conv(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    const tap_window window = tap_window_of(node);
    const tap_tensor *weights = tap_input(node, 1);
    const int64_t filters = weights->shape.dims[0];
    const int64_t channels = weights->shape.dims[1];
    const int64_t taps = (int64_t)window.kernel_size;
    // The library rejects some dilated depthwise convolutions that it takes as grouped ones.
    const bool is_depthwise = params->group > 1 && channels == 1 && filters == params->group &&
                              window.axes[1].dilation == 1 && window.axes[2].dilation == 1;
    tap_qnn_op op = {is_depthwise ? "DepthWiseConv2d" : self->type,
                     {node->inputs[0], NULL, tap_input_value(node, 2)},
                     node->outputs[0]};
    op.params[2] = pair("dilation", window.axes[1].dilation, window.axes[2].dilation);
    if (!is_depthwise) {
        op.params[3] = (tap_qnn_param)TAP_QNN_SCALAR("group", TAP_UINT32, params->group);
    }
    const int64_t width = window.axes[2].kernel;
    const tap_shape hwio = {4, {window.axes[1].kernel, width, channels, filters}};
    const tap_view view = {weights->dtype, weights->data, 0, {width, 1, taps, channels * taps}};
    TAP_TRY(tap_qnn_constant(b, "weights", &hwio, view, &op.inputs[1]));
    return add_windowed(b, &window, &op);
}

static tap_status lower_pool(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    const tap_window window = tap_window_of(node);
    tap_qnn_op op = {self->type, {node->inputs[0]}, node->outputs[0]};
    op.params[2] = pair("filter_size", window.axes[1].kernel, window.axes[2].kernel);
    if (node->op == &tap_op_average_pool || node->op == &tap_op_global_average_pool) {
        op.params[3] = (tap_qnn_param)TAP_QNN_SCALAR("count_pad_for_edges", TAP_BOOL,
                                                     params->count_include_pad);
    }
    return add_windowed(b, &window, &op);
}

#define CHANNELS_LAST .layout = {.inputs = TAP_INPUT(0), .is_required = true}

const tap_lowering tap_window_lowerings[] = {
    {&tap_op_conv, "Conv2d", lower_conv, refuses_conv, CHANNELS_LAST},
    {&tap_op_max_pool, "PoolMax2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {&tap_op_global_max_pool, "PoolMax2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {&tap_op_average_pool, "PoolAvg2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {&tap_op_global_average_pool, "PoolAvg2d", lower_pool, refuses_pool, CHANNELS_LAST},
    {0},
};
