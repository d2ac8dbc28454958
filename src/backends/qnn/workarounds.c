#include "backends/qnn/workarounds.h"

#include <math.h>

#include "ops/image/resize.h"
#include "ops/layers/window.h"
#include "ops/quantized/linear.h"
#include "ops/reduction/reduce.h"
#include "ops/shaping/movement.h"
#include "passes/match.h"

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

static bool is_sliding_average(const tap_node *node) {
    if (node->op != &tap_op_average_pool && node->op != &tap_op_lp_pool) {
        return false;
    }
    const tap_window window = tap_window_of(node);
    bool slides = false;
    for (const tap_window_axis *axis = window.axes; axis < window.axes + TAP_WINDOW_AXES; axis++) {
        slides |= axis->stride == 1 && axis->output > 1;
    }
    return slides;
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

// A Concat with a constant of one number goes wrong in the same way as a Pad.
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

static bool is_of_floats(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 0)->dtype);
}

// Several lowerings gather, and they know how many elements each index takes.
static bool moves_integers(const tap_node *node) {
    return !is_of_floats(node);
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
    tap_resize_axes_of(node, axes);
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

static bool is_exp(const tap_node *node) {
    return node->op == &tap_op_exp;
}

static bool has_softplus(const tap_node *node) {
    return node->op == &tap_op_softplus || node->op == &tap_op_mish;
}

static bool has_log_softmax(const tap_node *node) {
    return node->op == &tap_op_log_softmax || node->op == &tap_op_softmax_cross_entropy_loss;
}

static bool is_rms_norm(const tap_node *node) {
    return node->op == &tap_op_rms_norm || node->op == &tap_op_simplified_layer_norm ||
           node->op == &tap_op_skip_rms_norm;
}

static bool may_take_log_of_zero(const tap_node *node) {
    return node->op == &tap_op_log || node->op == &tap_op_log1p || node->op == &tap_op_atanh ||
           node->op == &tap_op_reduce_log_sum;
}

static bool is_power(const tap_node *node) {
    return node->op == &tap_op_pow;
}

static bool has_infinite_constant(const tap_value *value) {
    const size_t count = tap_is_constant(value) ? tap_tensor_count(&value->tensor) : 0;
    for (size_t i = 0; i < count; i++) {
        if (fabs(tap_real_at(&value->tensor, i)) > tap_dtype_highest(TAP_FLOAT16)) {
            return true;
        }
    }
    return false;
}

static bool compares_with_infinity(const tap_node *node) {
    const tap_op *op = node->op;
    const bool compares = op == &tap_op_equal || op == &tap_op_less || op == &tap_op_greater ||
                          op == &tap_op_less_or_equal || op == &tap_op_greater_or_equal;
    return compares && is_of_floats(node) &&
           (has_infinite_constant(node->inputs[0]) || has_infinite_constant(node->inputs[1]));
}

bool tap_is_minus_infinity(const tap_value *value) {
    return tap_is_scalar(value, TAP_MAX_RANK) && tap_real_at(&value->tensor, 0) == -INFINITY;
}

static bool chooses_infinity(const tap_node *node) {
    return node->op == &tap_op_where &&
           (tap_is_minus_infinity(node->inputs[1]) || tap_is_minus_infinity(node->inputs[2]));
}

// The fault needs a constant divisor, but HTP's compiler may find one where our graph has none.
static bool divides_integers(const tap_node *node) {
    return (node->op == &tap_op_div || node->op == &tap_op_mod) && !is_of_floats(node);
}

// Views may lie between.
static bool holds_truth_values(const tap_value *value) {
    const tap_node *source = value->producer;
    while (source && (source->op->flags & TAP_OP_VIEW)) {
        source = source->inputs[0]->producer;
    }
    return source && source->op == &tap_op_cast && tap_input(source, 0)->dtype == TAP_BOOL;
}

static bool is_wide_product(const tap_node *node) {
    return node->op == &tap_op_mul && tap_input(node, 0)->dtype == TAP_INT64 &&
           !holds_truth_values(node->inputs[0]) && !holds_truth_values(node->inputs[1]);
}

// Whether the node is, or is at most `reach` int64 nodes after, a product that may not fit.
static bool follows_wide_product(const tap_node *node, int reach) {
    bool follows = is_wide_product(node);
    for (size_t i = 0; reach && !follows && i < tap_min_size(node->input_count, 3); i++) {
        const tap_value *input = node->inputs[i];
        follows = input && input->producer && input->tensor.dtype == TAP_INT64 &&
                  follows_wide_product(input->producer, reach - 1);
    }
    return follows;
}

// A product stays on the CPU until it is an index, which must be small.
static bool may_need_64_bits(const tap_node *node) {
    enum { REACH = 4 };
    return !has_variable_indices(node) && follows_wide_product(node, REACH);
}

static bool is_integer_sum(const tap_node *node) {
    return node->op == &tap_op_reduce_sum && !is_of_floats(node) &&
           !holds_truth_values(node->inputs[0]);
}

static bool is_float_cum_sum(const tap_node *node) {
    return node->op == &tap_op_cum_sum && is_of_floats(node);
}

static bool is_long_cum_sum(const tap_node *node) {
    return is_float_cum_sum(node) && tap_cum_sum_length(node) > TAP_LONGEST_SUM_BY_MATRIX;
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

static bool has_quantized_bias(const tap_node *node) {
    return tap_is_dequantized_constant(tap_input_value(node, 2));
}

static bool is_16_bit_tanh(const tap_node *node) {
    return node->op == &tap_op_tanh && tap_input(node, 0)->storage.dtype == TAP_UINT16;
}

static bool is_16_bit_hard_sigmoid(const tap_node *node) {
    return node->op == &tap_op_hard_sigmoid && tap_input(node, 0)->storage.dtype == TAP_UINT16;
}

static bool is_softmax_with_zero_point(const tap_node *node) {
    return node->op == &tap_op_softmax && tap_output(node, 0)->storage.zero_point;
}

static bool is_fine_8_bit_softmax(const tap_node *node) {
    const tap_storage *output = &tap_output(node, 0)->storage;
    return node->op == &tap_op_softmax && output->dtype == TAP_UINT8 && output->scale < 1.0F / 512;
}

static bool is_quantized_pad(const tap_node *node) {
    return is_pad(node) && tap_input(node, 0)->storage.scale != 0;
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
    [TAP_AVERAGE_BY_CONV] = {is_sliding_average, false,
                             "HTP's average with a stride of 1 is wrong on some tall images"},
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
    [TAP_CLAMP_EXP] = {is_exp, false, "HTP's Exp gives garbage below about -88"},
    [TAP_SPELL_OUT_SOFTPLUS] = {has_softplus, false, "HTP's Softplus gives garbage far from zero"},
    [TAP_SPELL_OUT_LOG_SOFTMAX] =
        {has_log_softmax, false, "HTP's LogSoftmax is wrong for one element, and rough near zero"},
    [TAP_FLATTEN_RMS_NORM] =
        {is_rms_norm, false,
         "HTP's RmsNorm is wrong if the third axis from the end is longer than 8"},
    [TAP_GUARD_LOG] = {may_take_log_of_zero, false, "HTP's Log of zero is about -7.6"},
    [TAP_GUARD_POWER] = {is_power, false,
                         "HTP's Pow is wrong for a base of zero: -0 squared is -4"},
    [TAP_CLAMP_COMPARED] =
        {compares_with_infinity, false,
         "an infinite constant is held as a finite one, which no infinity equals"},
    [TAP_KEEP_INFINITY] = {chooses_infinity, false,
                           "a mask of minus infinity would leave the NPU as a finite number"},
    [TAP_TRUNCATE_QUOTIENT] =
        {divides_integers, false,
         "HTP rounds down when it divides integers by a constant power of two"},
    [TAP_AVOID_WIDE_PRODUCT] = {may_need_64_bits, true,
                                "on HTP an int64 product saturates at 32 bits"},
    [TAP_AVOID_INTEGER_SUM] = {is_integer_sum, true, "HTP rounds a sum of integers to 24 bits"},
    [TAP_SUM_BY_MATRIX] = {is_float_cum_sum, false, "HTP's CumSum drifts"},
    [TAP_AVOID_LONG_CUM_SUM] = {is_long_cum_sum, true, "HTP's CumSum drifts"},
    [TAP_AVOID_TRANSPOSED_VOLUME] =
        {is_transposed_volume, true,
         "HTP's 3-D transposed convolution is often wrong, and can crash"},
    [TAP_AVOID_OUTPUT_PADDING] = {reaches_past_windows, true,
                                  "HTP is wrong or crashes where a transposed convolution's output "
                                  "reaches past its windows"},
    [TAP_RESCALE_BIAS] = {has_quantized_bias, false,
                          "HTP takes a bias to have the scale of the sums, whatever it is told"},
    [TAP_TANH_IN_FLOATS] = {is_16_bit_tanh, false,
                            "HTP's 16-bit Tanh is wrong straight after a product"},
    [TAP_ENCODE_HARD_SIGMOID] = {is_16_bit_hard_sigmoid, false,
                                 "HTP's 16-bit HardSigmoid takes its output's range to be 0 to 1"},
    [TAP_ENCODE_SOFTMAX] = {is_softmax_with_zero_point, false,
                            "HTP's quantised Softmax ignores its output's zero point"},
    [TAP_SOFTMAX_IN_FLOATS] =
        {is_fine_8_bit_softmax, false,
         "HTP's 8-bit Softmax has steps of 1/256, whatever its output's scale"},
    [TAP_GATHER_QUANTIZED_PAD] = {is_quantized_pad, false,
                                  "HTP pads a quantised tensor along two axes wrongly"},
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
