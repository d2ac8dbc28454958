// Conv and ConvTranspose.

#include "backends/qnn/compose/weights.h"
#include "backends/qnn/compose/window.h"
#include "backends/qnn/lowering.h"
#include "ops/quantized/rounding.h"

// The weights of both ops end with the kernel's axes, and QNN wants those first. `next` is the
// source's axis, 0 or 1, that follows them.
static tap_qnn_filter kernel_first(const tap_node *node, const tap_window *window, int next) {
    const tap_shape *source = &tap_input(node, 1)->shape;
    const int64_t taps = (int64_t)window->kernel_size;
    const int64_t strides[] = {source->dims[1] * taps, taps};
    const int first = tap_qnn_first_window_axis(node);
    const int rank = TAP_WINDOW_AXES - first + 2;
    tap_qnn_filter filter = {.shape.rank = rank, .channel_axis = rank - 1, .depth_axis = -1};
    int64_t stride = taps;
    for (int axis = 0; axis < rank - 2; axis++) {
        filter.shape.dims[axis] = window->axes[first + axis].kernel;
        filter.strides[axis] = stride /= filter.shape.dims[axis];
    }
    for (int i = 0; i < 2; i++) {
        filter.shape.dims[rank - 2 + i] = source->dims[next ^ i];
        filter.strides[rank - 2 + i] = strides[next ^ i];
    }
    return filter;
}

static tap_status set_weights(tap_qnn_builder *b, const tap_qnn_filter *filter, int next,
                              tap_qnn_op *op) {
    tap_value *weights = b->node->inputs[1];
    if (tap_qnn_is_weight(weights)) {
        return tap_qnn_set_weights(b, filter, tap_input_value(b->node, 2), op);
    }
    const tap_shape *source = &weights->tensor.shape;
    const int64_t taps = (int64_t)tap_shape_span(source, 2, source->rank);
    const tap_shape flat = {3, {source->dims[0], source->dims[1], taps}};
    TAP_TRY(tap_qnn_reshape(b, "flat_weights", &flat, &weights));
    TAP_TRY(tap_qnn_transpose(b, "moved_weights", (int[]){2, next, next ^ 1}, &weights));
    TAP_TRY(tap_qnn_reshape(b, "weights", &filter->shape, &weights));
    op->inputs[1] = weights;
    op->inputs[2] = tap_input_value(b->node, 2);
    return NULL;
}

static bool is_dilated(const tap_window *window) {
    return window->axes[0].dilation * window->axes[1].dilation * window->axes[2].dilation != 1;
}

static const char *refuses_conv(const tap_node *node) {
    const tap_window window = tap_window_of(node);
    const bool is_3d = tap_input(node, 0)->shape.rank == 5;
    return is_3d && is_dilated(&window) ? "HTP has no dilated 3-D convolution" : NULL;
}

static tap_status lower_conv(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    const tap_window window = tap_window_of(node);
    const bool is_3d = tap_input(node, 1)->shape.rank == 5;
    // The library rejects some dilated depthwise convolutions that it takes as grouped ones.
    const bool is_depthwise =
        params->group > 1 && tap_conv_is_depthwise(node) && !is_3d && !is_dilated(&window);
    const char *type = is_3d ? "Conv3d" : is_depthwise ? "DepthWiseConv2d" : "Conv2d";
    tap_qnn_op op = {type, {node->inputs[0]}, node->outputs[0]};
    op.params[2] = TAP_QNN_PER_AXIS(node, &window, "dilation", dilation);
    if (!is_depthwise) {
        op.params[3] = TAP_QNN_SCALAR("group", TAP_UINT32, params->group);
    }
    tap_qnn_filter filter = kernel_first(node, &window, 1);
    if (tap_npu_rounds_conv(node)) {
        filter.depth_axis = 2;
    }
    TAP_TRY(set_weights(b, &filter, 1, &op));
    return tap_qnn_add_windowed(b, &window, &op);
}

static const char *refuses_transposed(const tap_node *node) {
    const tap_window window = tap_window_of(node);
    if (is_dilated(&window)) {
        return "HTP has no dilated transposed convolution";
    }
    for (int axis = 0; axis < TAP_WINDOW_AXES; axis++) {
        if (window.axes[axis].pad_before < 0) {
            return "its output starts before its first window";
        }
    }
    return NULL;
}

static tap_status lower_transposed(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    const bool is_3d = tap_input(node, 1)->shape.rank == 5;
    tap_qnn_op op = {
        is_3d ? "TransposeConv3d" : "TransposeConv2d", {node->inputs[0]}, node->outputs[0]};
    // Where the output is longer than the windows reach, the rest is output padding.
    tap_window window = tap_window_of(node);
    tap_window extra = window;
    for (int i = 0; i < TAP_WINDOW_AXES; i++) {
        tap_window_axis *axis = &window.axes[i];
        const int64_t cut = axis->pad_after + tap_window_overhang(axis);
        axis->pad_after = tap_max(cut, 0);
        extra.axes[i].pad_after = tap_max(-cut, 0);
    }
    op.params[2] = TAP_QNN_PER_AXIS(node, &extra, "output_padding", pad_after);
    op.params[3] = TAP_QNN_SCALAR("group", TAP_UINT32, params->group);
    tap_qnn_filter filter = kernel_first(node, &window, 0);
    filter.channel_axis = params->group == 1 ? filter.channel_axis : -1;
    TAP_TRY(set_weights(b, &filter, 0, &op));
    return tap_qnn_add_windowed(b, &window, &op);
}

#define CONVOLUTION TAP_CHANNELS_LAST, .takes_any_rank = true

const tap_lowering tap_conv_lowerings[] = {
    {&tap_op_conv, NULL, lower_conv, refuses_conv, CONVOLUTION},
    {&tap_op_conv_transpose, NULL, lower_transposed, refuses_transposed, CONVOLUTION},
    {0},
};
