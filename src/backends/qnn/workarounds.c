#include "backends/qnn/workarounds.h"

#include "ops/layers/window.h"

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
    (void)node;
    return tap_max(axis->pad_before, axis->pad_after) >= tap_window_span(axis);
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

// Ops that only rearrange may lie between, in case HTP's compiler sees through them.
static bool comes_from_cut(const tap_value *value) {
    const tap_node *source = value->producer;
    while (source && ((source->op->flags & TAP_OP_VIEW) || source->op == &tap_op_transpose)) {
        source = source->inputs[0]->producer;
    }
    return source && (source->op == &tap_op_slice || source->op == &tap_op_split);
}

// A Concat with constant zeros goes wrong in the same way as a Pad.
static bool is_pad_after_cut(const tap_node *node) {
    if (node->op != &tap_op_concat) {
        return node->op == &tap_op_pad && comes_from_cut(node->inputs[0]);
    }
    bool has_constant = false;
    bool has_cut = false;
    for (size_t i = 0; i < node->input_count; i++) {
        has_constant |= tap_is_constant(node->inputs[i]);
        has_cut |= comes_from_cut(node->inputs[i]);
    }
    return has_constant && has_cut;
}

static bool has_variable_indices(const tap_node *node) {
    return node->op == &tap_op_gather && !tap_is_constant(node->inputs[1]);
}

static const struct {
    bool (*applies)(const tap_node *node);
    bool falls_back; // otherwise the node's lowering emits an equivalent
    const char *reason;
} workarounds[TAP_WORKAROUND_COUNT] = {
    [TAP_AVOID_WIDE_PADDING] = {has_wide_padding, true,
                                "HTP is wrong or crashes with padding as wide as the window"},
    [TAP_AVOID_UNEVEN_POOL] =
        {is_uneven_pool, true,
         "HTP can get a pool wrong if ceil mode or padding puts it off centre"},
    [TAP_AVOID_PADDED_AVERAGE] = {is_padded_average, true, "HTP can get a padded average wrong"},
    [TAP_AVOID_PAD_AFTER_CUT] =
        {is_pad_after_cut, true,
         "after a slice, HTP can pad with what was cut off rather than with zeros"},
    [TAP_WRAP_INDICES] = {has_variable_indices, false, "HTP fails on a negative index"},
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
