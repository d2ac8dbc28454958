#include "backends/qnn/lowering.h"
#include "backends/qnn/window.h"

static const char *refuses_conv(const tap_node *node) {
    return tap_inputs_are_constant(node, 1) ? NULL : "its weights are not constant";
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
    op.params[2] = tap_qnn_pair("dilation", window.axes[1].dilation, window.axes[2].dilation);
    if (!is_depthwise) {
        op.params[3] = (tap_qnn_param)TAP_QNN_SCALAR("group", TAP_UINT32, params->group);
    }
    const int64_t width = window.axes[2].kernel;
    const tap_shape hwio = {4, {window.axes[1].kernel, width, channels, filters}};
    const tap_view view = {weights->dtype, weights->data, 0, {width, 1, taps, channels * taps}};
    TAP_TRY(tap_qnn_constant(b, "weights", &hwio, view, &op.inputs[1]));
    return tap_qnn_add_windowed(b, &window, &op);
}

const tap_lowering tap_conv_lowerings[] = {
    {&tap_op_conv, "Conv2d", lower_conv, refuses_conv,
     .layout = {.inputs = TAP_INPUT(0), .is_required = true}},
    {0},
};
