// Conv and ConvTranspose.

#include "backends/qnn/builder/moves.h"
#include "backends/qnn/builder/weights.h"
#include "backends/qnn/builder/window.h"
#include "backends/qnn/lower/lowering.h"
#include "base/numbers.h"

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

static tap_status set_weights(const tap_expr *x, const tap_qnn_filter *filter, int next,
                              tap_expr *op) {
    tap_qnn_builder *b = x->builder;
    op->encoding = tap_output(b->node, 0)->storage;
    if (tap_qnn_is_weight(b->node->inputs[1])) {
        return tap_qnn_set_weights(x, filter, tap_input_value(b->node, 2), op);
    }
    const tap_shape *source = &tap_input(b->node, 1)->shape;
    const int64_t taps = (int64_t)tap_shape_span(source, 2, source->rank);
    tap_expr *flat =
        tap_viewed(tap_operand(b, 1), (tap_shape){3, {source->dims[0], source->dims[1], taps}});
    op->inputs[1] = tap_viewed(tap_transposed(flat, (int[]){2, next, next ^ 1}), filter->shape);
    op->inputs[2] = tap_operand(b, 2);
    return NULL;
}

static tap_shape result_shape(const tap_node *node) {
    return tap_qnn_held_shape(tap_output(node, 0));
}

static bool is_dilated(const tap_window *window) {
    return window->axes[0].dilation * window->axes[1].dilation * window->axes[2].dilation != 1;
}

static const char *refuses_conv(const tap_node *node) {
    const tap_window window = tap_window_of(node);
    const bool is_3d = tap_input(node, 0)->shape.rank == 5;
    return is_3d && is_dilated(&window) ? "HTP has no dilated 3-D convolution" : NULL;
}

// Leaves one axis of the input with just the pixels that the windows read, padding included.
static tap_expr *spell_out(tap_expr *x, int at, tap_window_axis *axis) {
    const int64_t step =
        axis->kernel == 1 && !axis->pad_before && !axis->pad_after ? axis->stride : 1;
    const int64_t size = ((axis->output - 1) * axis->stride + tap_window_span(axis) - 1) / step + 1;
    if (size == axis->input && !axis->pad_before && step == 1) {
        axis->stride = axis->output > 1 ? axis->stride : 1;
        axis->pad_after = 0;
        return x;
    }
    int64_t *sources = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)size);
    for (int64_t i = 0; sources && i < size; i++) {
        sources[i] = tap_clamp(i * step - axis->pad_before, 0, axis->input - 1);
    }
    x = tap_taken(x, at, sources, size);
    const int64_t end = tap_min(axis->pad_before + axis->input, size);
    x = step > 1 ? x : tap_filled_outside(x, at, axis->pad_before, end, tap_number(x, 0));
    *axis = (tap_window_axis){size, axis->output, axis->kernel,
                              axis->output > 1 ? axis->stride / step : 1, axis->dilation};
    return x;
}

// Pads and crops the input by ops of its own, and takes that work out of the window.
static tap_expr *pad_first(tap_expr *x, tap_window *window) {
    const tap_storage encoding = x->encoding;
    const int spatial = tap_input(x->builder->node, 0)->shape.rank - 2;
    for (int at = 1; at <= spatial; at++) {
        x = spell_out(x, at, &window->axes[TAP_WINDOW_AXES - spatial + at - 1]);
    }
    return tap_encoded(x, &encoding);
}

// Convolves at every pixel, and then keeps those that the strides reach.
static tap_expr *stride_afterwards(const tap_expr *op, tap_expr *x, const tap_window *window) {
    tap_shape shape = result_shape(x->builder->node);
    tap_window dense = *window;
    const int spatial = shape.rank - 2;
    for (int at = 1; at <= spatial; at++) {
        tap_window_axis *axis = &dense.axes[TAP_WINDOW_AXES - spatial + at - 1];
        axis->stride = 1;
        axis->output = axis->pad_before + axis->input + axis->pad_after - tap_window_span(axis) + 1;
        shape.dims[at] = axis->output;
    }
    tap_expr *y = tap_windowed(*op, x, &dense, shape);
    for (int at = 1; at <= spatial; at++) {
        const tap_window_axis *axis = &window->axes[TAP_WINDOW_AXES - spatial + at - 1];
        y = axis->output == shape.dims[at] ? y
                                           : tap_taken_evenly(y, at, 0, axis->stride, axis->output);
    }
    return y;
}

static tap_status lower_conv(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    tap_window window = tap_window_of(node);
    const bool is_3d = tap_input(node, 1)->shape.rank == 5;
    // The library rejects some dilated depthwise convolutions that it takes as grouped ones.
    bool is_depthwise =
        params->group > 1 && tap_conv_is_depthwise(node) && !is_3d && !is_dilated(&window);
    tap_expr op = {0};
    tap_expr *x = tap_operand(b, 0);
    x = tap_qnn_avoids(b, TAP_PAD_BEFORE_CONV) ? pad_first(x, &window) : x;
    tap_qnn_filter filter = kernel_first(node, &window, 1);
    // With FP16 activations, HTP takes integer weights only where the Conv is a plain product.
    if (params->group == 1 && !is_3d && window.kernel_size == 1 && !tap_has_strides(params)) {
        filter.depth_axis = 2;
    }
    TAP_TRY(set_weights(x, &filter, 1, &op));
    const bool is_fixed_point = tap_is_fixed_point(x) && !op.needs_floats;
    is_depthwise &= is_fixed_point || !tap_qnn_avoids(b, TAP_DEPTHWISE_AS_GROUPS);
    op.type = is_3d ? "Conv3d" : is_depthwise ? "DepthWiseConv2d" : "Conv2d";
    // A dilation means nothing to one tap, but makes HTP choose another kernel.
    op.params[2] = is_depthwise && is_fixed_point && tap_qnn_avoids(b, TAP_DILATE_ONE_TAP)
                       ? tap_qnn_pair("dilation", 2, 2)
                       : TAP_QNN_PER_AXIS(node, &window, "dilation", dilation);
    if (!is_depthwise) {
        op.params[3] = TAP_QNN_SCALAR("group", TAP_UINT32, params->group);
    }
    return tap_emit_output(tap_qnn_avoids(b, TAP_STRIDE_AFTER_CONV)
                               ? stride_afterwards(&op, x, &window)
                               : tap_windowed(op, x, &window, result_shape(node)),
                           0);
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

// Appends pixels of zeros to the input, until its windows reach the end of the output.
static tap_expr *extend_input(tap_expr *x, tap_window *window) {
    tap_window padding = {0};
    for (int i = 0; i < TAP_WINDOW_AXES; i++) {
        tap_window_axis *axis = &window->axes[i];
        const int64_t missing = tap_max(-axis->pad_after - tap_window_overhang(axis), 0);
        const int64_t added = (missing + axis->stride - 1) / axis->stride;
        padding.axes[i] = (tap_window_axis){axis->output, axis->output + added, 1, 1, 1, 0, added};
        axis->output += added;
    }
    return pad_first(x, &padding);
}

static tap_status lower_transposed(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_window_params *params = node->params;
    const bool is_3d = tap_input(node, 1)->shape.rank == 5;
    tap_expr op = {.type = is_3d ? "TransposeConv3d" : "TransposeConv2d"};
    tap_window window = tap_window_of(node);
    tap_expr *x = tap_operand(b, 0);
    x = tap_qnn_avoids(b, TAP_PAD_BEFORE_TRANSPOSED_CONV) ? extend_input(x, &window) : x;
    // Where the output is longer than the windows reach, the rest is output padding.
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
    TAP_TRY(set_weights(x, &filter, 0, &op));
    return tap_emit_output(tap_windowed(op, x, &window, result_shape(node)), 0);
}

#define CONVOLUTION TAP_CHANNELS_LAST, .takes_any_rank = true

const tap_lowering tap_conv_lowerings[] = {
    {&tap_op_conv, NULL, lower_conv, refuses_conv, CONVOLUTION},
    {&tap_op_conv_transpose, NULL, lower_transposed, refuses_transposed, CONVOLUTION},
    {0},
};
