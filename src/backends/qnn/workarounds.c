#include "backends/qnn/workarounds.h"

#include "ops/image/resize.h"
#include "ops/layers/window.h"
#include "ops/shaping/movement.h"

// Whether the node is a Conv or pool with some axis of its window for which `holds` does.
static bool any_window_axis(const tap_node *node,
                            bool (*holds)(const tap_node *, const tap_window_axis *)) {
    if (node->op != &tap_op_conv && node->op != &tap_op_max_pool &&
        node->op != &tap_op_average_pool) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    return holds(node, &window.axes[1]) || holds(node, &window.axes[2]);
}

static bool is_padded_widely(const tap_node *node, const tap_window_axis *axis) {
    return node->op == &tap_op_conv &&
           tap_max(axis->pad_before, axis->pad_after) >= tap_window_span(axis);
}

static bool has_wide_padding(const tap_node *node) {
    return any_window_axis(node, is_padded_widely);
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

static bool is_pad(const tap_node *node) {
    return node->op == &tap_op_pad || node->op == &tap_op_center_crop_pad;
}

static bool is_cut(const tap_node *node) {
    if (is_pad(node)) {
        const tap_padding padding = tap_padding_of(node);
        return !tap_shape_equal(&padding.kept, &tap_input(node, 0)->shape);
    }
    return node->op == &tap_op_slice || node->op == &tap_op_split;
}

static bool only_rearranges(const tap_node *node) {
    return (node->op->flags & TAP_OP_VIEW) || node->op == &tap_op_transpose ||
           node->op == &tap_op_convert;
}

// Ops that only rearrange may lie between, in case HTP's compiler sees through them.
static bool comes_from_cut(const tap_value *value) {
    const tap_node *source = value->producer;
    while (source && only_rearranges(source)) {
        source = source->inputs[0]->producer;
    }
    return source && is_cut(source);
}

// A Concat with constant zeros goes wrong in the same way as a Pad.
static bool is_pad_after_cut(const tap_node *node) {
    if (node->op != &tap_op_concat) {
        return is_pad(node) && (is_cut(node) || comes_from_cut(node->inputs[0]));
    }
    bool has_constant = false;
    bool has_cut = false;
    for (size_t i = 0; i < node->input_count; i++) {
        has_constant |= tap_is_constant(node->inputs[i]);
        has_cut |= comes_from_cut(node->inputs[i]);
    }
    return has_constant && has_cut;
}

// A value is channels-last only if it comes from a convolution, a pool or the like.
static bool moves_image_borders(const tap_node *node) {
    return (is_cut(node) || is_pad(node) || node->op == &tap_op_concat) &&
           tap_output(node, 0)->storage.layout == TAP_LAYOUT_CHANNELS_LAST;
}

static bool has_variable_indices(const tap_node *node) {
    const tap_op *op = node->op;
    const bool has_indices = op == &tap_op_gather || op == &tap_op_gather_elements ||
                             op == &tap_op_gather_nd || op == &tap_op_scatter_elements ||
                             op == &tap_op_scatter_nd;
    return has_indices && !tap_is_constant(node->inputs[1]);
}

// Several lowerings gather, and they know how many elements each index takes.
static bool moves_integers(const tap_node *node) {
    return !tap_dtype_is_float(tap_input(node, 0)->dtype);
}

static bool repeats_each_position(const tap_resize_params *params, const tap_resize_axis *axis) {
    bool repeats = axis->output % axis->input == 0;
    for (int64_t i = 0; repeats && i < axis->output; i++) {
        repeats = tap_resize_nearest(params, axis, i) == i / (axis->output / axis->input);
    }
    return repeats;
}

static bool is_uneven_nearest(const tap_node *node) {
    const tap_resize_params *params = node->params;
    if (node->op != &tap_op_resize || params->mode != TAP_FILTER_NEAREST) {
        return false;
    }
    tap_resize_axis axes[TAP_MAX_RANK];
    tap_status_free(tap_resize_measure(node, axes)); // it passed when the node was inferred
    for (int axis = 0; axis < tap_input(node, 0)->shape.rank; axis++) {
        if (!repeats_each_position(params, &axes[axis])) {
            return true;
        }
    }
    return false;
}

static bool is_recurrent(const tap_node *node) {
    return node->op == &tap_op_rnn || node->op == &tap_op_gru || node->op == &tap_op_lstm;
}

static const struct {
    bool (*applies)(const tap_node *node);
    bool falls_back; // otherwise the node's lowering emits an equivalent
    const char *reason;
} workarounds[TAP_WORKAROUND_COUNT] = {
    [TAP_AVOID_WIDE_PADDING] = {has_wide_padding, true,
                                "HTP is wrong or crashes with padding as wide as the window"},
    [TAP_PAD_UNEVEN_POOL] = {is_uneven_pool, false,
                             "HTP can get a pool wrong if ceil mode or padding puts it off centre"},
    [TAP_PAD_AVERAGE] = {is_padded_average, false, "HTP can get a padded average wrong"},
    [TAP_REFILL_AFTER_CUT] =
        {is_pad_after_cut, false,
         "after a slice, HTP can pad with what was cut off rather than with zeros"},
    [TAP_GATHER_IMAGE_BORDERS] =
        {moves_image_borders, false,
         "HTP can slide a window wrongly over an image that was cut or padded"},
    [TAP_WRAP_INDICES] = {has_variable_indices, false, "HTP fails or is wrong on a negative index"},
    [TAP_GUARD_INDICES] = {has_variable_indices, false,
                           "HTP often lets an index out of range pass"},
    [TAP_GATHER_SINGLY] = {moves_integers, false, "HTP gathers short rows of int32 wrongly"},
    [TAP_GATHER_NEAREST] = {is_uneven_nearest, false,
                            "HTP rounds to the nearest pixel in its own way"},
    [TAP_SEPARATE_GATES] = {is_recurrent, false,
                            "HTP's Sigmoid and Tanh are less exact straight after a product"},
};

bool tap_needs_workaround(const tap_options *options, tap_workaround which, const tap_node *node) {
    return !options->no_workarounds && workarounds[which].applies(node);
}

const char *tap_workaround_fallback(const tap_options *options, const tap_node *node) {
    for (tap_workaround which = 0; which < TAP_WORKAROUND_COUNT; which++) {
        if (workarounds[which].falls_back && tap_needs_workaround(options, which, node)) {
            return workarounds[which].reason;
        }
    }
    return NULL;
}
