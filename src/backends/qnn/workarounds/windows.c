// Faults of convolutions and pools.

#include "backends/qnn/workarounds/entry.h"
#include "ops/layers/window.h"

// Whether the node is a Conv or pool with some axis of its window for which `holds` does.
static bool any_window_axis(const tap_node *node,
                            bool (*holds)(const tap_node *, const tap_window_axis *)) {
    if (node->op != &tap_op_conv && node->op != &tap_op_max_pool &&
        node->op != &tap_op_average_pool && node->op != &tap_op_lp_pool) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    return (node->op != &tap_op_conv && holds(node, &window.axes[0])) ||
           holds(node, &window.axes[1]) || holds(node, &window.axes[2]);
}

static bool is_padded_widely(const tap_node *node, const tap_window_axis *axis) {
    return node->op == &tap_op_conv &&
           tap_max(axis->pad_before, axis->pad_after) >= tap_window_span(axis);
}

static bool has_wide_padding(const tap_node *node) {
    return any_window_axis(node, is_padded_widely);
}

static bool is_square_filter(const tap_node *node) {
    if (node->op != &tap_op_conv) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    const int64_t taps = (int64_t)window.kernel_size;
    return window.output_size == 1 && taps > 1 && taps == tap_output(node, 0)->shape.dims[1] &&
           (taps == window.axes[1].kernel || taps == window.axes[2].kernel);
}

static bool is_pooled_off_centre(const tap_node *node, const tap_window_axis *axis) {
    const bool is_centred =
        axis->pad_before == axis->pad_after && 2 * axis->pad_before + 1 == axis->kernel;
    const bool is_padded = axis->pad_before || axis->pad_after;
    return node->op != &tap_op_conv &&
           (tap_window_overhang(axis) > 0 || (is_padded && !is_centred));
}

static bool is_uneven_pool(const tap_node *node) {
    return any_window_axis(node, is_pooled_off_centre);
}

static bool averages_padding(const tap_node *node, const tap_window_axis *axis) {
    return node->op == &tap_op_average_pool && axis->pad_before;
}

static bool is_padded_average(const tap_node *node) {
    return any_window_axis(node, averages_padding);
}

static bool is_sliding_average(const tap_node *node) {
    if (node->op != &tap_op_average_pool && node->op != &tap_op_lp_pool) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    bool slides = false;
    for (const tap_window_axis *axis = window.axes; axis < window.axes + TAP_WINDOW_AXES; axis++) {
        slides |= (axis->stride == 1 || axis->kernel > 5) && axis->output > 1;
    }
    return slides;
}

bool tap_is_fragile_pool_axis(const tap_window_axis *axis) {
    return axis->stride > axis->kernel ||
           (axis->kernel > 5 && axis->stride > 1 && axis->stride < axis->kernel);
}

static bool is_pooled_sparsely(const tap_node *node, const tap_window_axis *axis) {
    return node->op != &tap_op_conv && tap_is_fragile_pool_axis(axis);
}

static bool is_sparse_pool(const tap_node *node) {
    return any_window_axis(node, is_pooled_sparsely);
}

// In fixed point a plain padded window is right, and padding first would leave fixed point.
static bool convolves_to_one_pixel(const tap_node *node, const tap_window_axis *axis) {
    const bool is_padded = axis->pad_before || axis->pad_after;
    const bool is_plain = tap_input(node, 0)->storage.scale != 0 && axis->dilation == 1 &&
                          axis->kernel != axis->input;
    return node->op == &tap_op_conv && axis->output == 1 &&
           (axis->stride > 1 || (is_padded && !is_plain));
}

static bool subsamples_by_channel(const tap_node *node, const tap_window_axis *axis) {
    return node->op == &tap_op_conv && tap_conv_is_depthwise(node) && axis->kernel == 1 &&
           axis->stride > 1;
}

static bool skips_pixels_and_pads(const tap_node *node, const tap_window_axis *axis) {
    return node->op == &tap_op_conv && axis->stride > axis->kernel &&
           tap_max(axis->pad_before, axis->pad_after) > 1;
}

// HTP folds a single row into 8, and then takes the padding from the wrong place.
static bool is_widely_padded_row(const tap_node *node) {
    if (node->op != &tap_op_conv) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    const tap_window_axis *width = &window.axes[2];
    return window.axes[1].input == 1 && width->input % 8 == 0 &&
           tap_max(width->pad_before, width->pad_after) > width->input / 8;
}

// In a large graph, HTP can leave stale elements where it rounds such a row up.
static bool is_long_ragged_row(const tap_node *node) {
    enum { LONG_ROW_ELEMENTS = 1 << 19 };
    if (node->op != &tap_op_conv || tap_input(node, 0)->storage.scale != 0) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    const tap_window_axis *width = &window.axes[2];
    return window.axes[1].input == 1 && width->pad_after && width->input % width->dilation &&
           tap_tensor_count(tap_input(node, 0)) >= LONG_ROW_ELEMENTS;
}

static bool misplaces_windows(const tap_node *node) {
    return any_window_axis(node, convolves_to_one_pixel) ||
           any_window_axis(node, subsamples_by_channel) ||
           any_window_axis(node, skips_pixels_and_pads) || is_widely_padded_row(node) ||
           is_long_ragged_row(node);
}

// The size of a square depthwise window with these strides, for some of which HTP has kernels of
// their own; else 0.
static int64_t depthwise_size(const tap_node *node, int64_t stride) {
    if (node->op != &tap_op_conv || !tap_conv_is_depthwise(node)) {
        return 0;
    }
    const tap_window window = tap_window_of(node);
    const tap_window_axis *a = &window.axes[1];
    const tap_window_axis *b = &window.axes[2];
    return a->stride == stride && b->stride == stride && a->kernel == b->kernel &&
                   a->dilation * b->dilation == 1
               ? a->kernel
               : 0;
}

static bool misreads_padding(const tap_node *node) {
    const tap_storage *input = &tap_input(node, 0)->storage;
    return input->dtype == TAP_UINT16 && input->zero_point % 256 && depthwise_size(node, 2) == 5;
}

static bool scales_channels(const tap_node *node) {
    return node->op == &tap_op_conv && tap_conv_is_depthwise(node) &&
           tap_window_of(node).kernel_size == 1;
}

static bool scales_16_bit_channels(const tap_node *node) {
    return scales_channels(node) && tap_input(node, 0)->storage.scale != 0 &&
           tap_dtype_bits(tap_input(node, 0)->storage.dtype) == 16;
}

// HTP takes channels 256 at a time. A pool may be built as a depthwise convolution.
static bool leaves_few_channels(const tap_node *node) {
    const tap_shape *shape = &tap_output(node, 0)->shape;
    const int64_t channels = shape->rank > 1 ? shape->dims[1] : 0;
    return channels > 256 && (channels % 256 == 1 || channels % 256 == 2);
}

static bool truncates_sums(const tap_node *node) {
    const int64_t size = depthwise_size(node, 2);
    return node->op->flops && !scales_channels(node) && size != 3 &&
           (size != 5 || misreads_padding(node));
}

// A dense 7x7 window, as at the start of a ResNet, is right.
static bool strides_wrongly(const tap_node *node) {
    if (node->op == &tap_op_conv && (misreads_padding(node) || depthwise_size(node, 4) == 3)) {
        return true;
    }
    if (node->op != &tap_op_conv || tap_input(node, 0)->shape.rank > 4 ||
        tap_input(node, 0)->storage.scale == 0) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    const tap_window_axis *h = &window.axes[1];
    const tap_window_axis *w = &window.axes[2];
    const bool is_grouped = ((const tap_window_params *)node->params)->group > 1;
    const bool is_large = tap_max(h->kernel, w->kernel) > (is_grouped ? 5 : 7);
    const bool is_uneven = h->stride != w->stride || h->output == 1 || w->output == 1 ||
                           h->kernel % 2 == 0 || w->kernel % 2 == 0 ||
                           h->dilation * w->dilation > 1;
    return tap_max(h->stride, w->stride) > 1 &&
           ((is_large && (h->stride == 2 || w->stride == 2)) || (is_grouped && is_uneven));
}

static bool is_transposed_volume(const tap_node *node) {
    return node->op == &tap_op_conv_transpose && tap_input(node, 0)->shape.rank == 5;
}

static bool reaches_past_windows(const tap_node *node) {
    if (node->op != &tap_op_conv_transpose) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    return window.axes[1].pad_after + tap_window_overhang(&window.axes[1]) < 0 ||
           window.axes[2].pad_after + tap_window_overhang(&window.axes[2]) < 0;
}

static bool is_large_grouped_transpose(const tap_node *node) {
    if (node->op != &tap_op_conv_transpose ||
        ((const tap_window_params *)node->params)->group == 1) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    const int64_t kernel = tap_max(window.axes[1].kernel, window.axes[2].kernel);
    return tap_input(node, 1)->shape.dims[1] > 1 ? kernel > 2 : kernel > 4 && kernel % 2;
}

static bool is_large_and_padded(const tap_node *node, const tap_window_axis *axis) {
    return node->op == &tap_op_conv && axis->kernel > 7 && axis->pad_before;
}

static bool is_wide_fixed_point_stem(const tap_node *node) {
    return any_window_axis(node, is_large_and_padded) && tap_input(node, 0)->shape.dims[1] <= 4 &&
           tap_input(node, 0)->storage.scale != 0;
}

static bool pools_even_run(const tap_node *node, const tap_window_axis *axis) {
    return node->op != &tap_op_conv && axis->kernel > 2 && axis->kernel % 2 == 0;
}

static bool is_even_fixed_point_pool(const tap_node *node) {
    return any_window_axis(node, pools_even_run) && tap_window_of(node).output_size > 1 &&
           tap_input(node, 0)->storage.scale != 0;
}

const tap_workaround_entry tap_window_workarounds[TAP_WORKAROUND_COUNT] = {
    [TAP_AVOID_WIDE_PADDING] = {has_wide_padding, true,
                                "HTP is wrong or crashes with padding as wide as the window"},
    [TAP_AVOID_SQUARE_FILTER] =
        {is_square_filter, true,
         "HTP is wrong if a row or column of as many taps as there are filters gives one pixel"},
    [TAP_PAD_UNEVEN_POOL] = {is_uneven_pool, false,
                             "HTP can get a pool wrong if ceil mode or padding puts it off centre"},
    [TAP_PAD_AVERAGE] = {is_padded_average, false, "HTP can get a padded average wrong"},
    [TAP_AVERAGE_BY_CONV] =
        {is_sliding_average, false,
         "HTP's average is often wrong with a stride of 1, and can crash with a large window"},
    [TAP_GATHER_POOL_TAPS] =
        {is_sparse_pool, false,
         "HTP's pools are wrong with a large window and a stride, or a stride past the window"},
    [TAP_PAD_BEFORE_CONV] = {misplaces_windows, false,
                             "HTP misplaces the windows of a convolution to one pixel, of a short "
                             "row or a long dilated one, and of one that only subsamples"},
    [TAP_STRIDE_AFTER_CONV] = {strides_wrongly, false,
                               "HTP's strided convolution is wrong with some windows in groups, "
                               "and in fixed point with a large one"},
    [TAP_DILATE_ONE_TAP] = {scales_16_bit_channels, false,
                            "HTP's 16-bit depthwise convolution of 1x1 can clip its input to its "
                            "output's range, or fail to build"},
    [TAP_DEPTHWISE_AS_GROUPS] = {leaves_few_channels, false,
                                 "HTP's depthwise convolution in FP16 is wrong in one or two "
                                 "channels that lie past a multiple of 256"},
    [TAP_CENTRE_SUMS] = {truncates_sums, false,
                         "HTP drops the low 8 bits of a 16-bit layer's sums, and of its bias"},
    [TAP_AVOID_TRANSPOSED_VOLUME] =
        {is_transposed_volume, true,
         "HTP's 3-D transposed convolution is often wrong, and can crash"},
    [TAP_PAD_BEFORE_TRANSPOSED_CONV] =
        {reaches_past_windows, false,
         "HTP is wrong or crashes where a transposed convolution's output "
         "reaches past its windows"},
    [TAP_AVOID_GROUPED_TRANSPOSE] =
        {is_large_grouped_transpose, true,
         "HTP's grouped transposed convolution is often wrong with a large window"},
    [TAP_CONV_IN_FLOATS] =
        {is_wide_fixed_point_stem, false,
         "HTP's convolution of a few channels in fixed point is wrong with a large, padded window"},
    [TAP_POOL_IN_FLOATS] = {is_even_fixed_point_pool, false,
                            "HTP's pools in fixed point are wrong, or crash, with an even window"},
};
