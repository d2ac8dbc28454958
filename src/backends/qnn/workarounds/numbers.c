// Faults that depend on the values, in FP16 and in integers.

#include <math.h>

#include "backends/qnn/workarounds/entry.h"
#include "base/half.h"
#include "ops/layers/normalization.h"
#include "ops/reduction/reduce.h"
#include "passes/match.h"
#include "plan/facts/facts.h"

// Fixed-point functions are tables, which are right to a step.
static bool is_in_half(const tap_node *node) {
    return tap_reads_floats(node) &&
           (tap_input(node, 0)->storage.scale == 0 || tap_output(node, 0)->storage.scale == 0);
}

// Such an op is lowered with activations of its own.
static bool contains_product(const tap_node *node) {
    const tap_op *op = node->op;
    return op->flops || op == &tap_op_rnn || op == &tap_op_gru || op == &tap_op_lstm;
}

static bool follows_product(const tap_node *node) {
    return is_in_half(node) &&
           (contains_product(node) || tap_product_before(node->inputs[0]->producer));
}

// Whether the node's small results need relative accuracy. They do not if only products sum them,
// as after a Gelu.
static bool needs_small_results(const tap_node *node) {
    const tap_op *op = node->op;
    const tap_facts *result = tap_facts_of(node->outputs[0]);
    const bool is_gate = result->is_self_gate || op == &tap_op_gelu || op == &tap_op_bias_gelu ||
                         op == &tap_op_fast_gelu || op == &tap_op_geglu || op == &tap_op_swish ||
                         op == &tap_op_quick_gelu || op == &tap_op_swiglu ||
                         op == &tap_op_hard_swish;
    return is_in_half(node) && !(is_gate && result->is_only_summed);
}

static bool may_divide_at_extremes(const tap_node *node) {
    if ((node->op != &tap_op_div && node->op != &tap_op_reciprocal) || !is_in_half(node)) {
        return false;
    }
    const tap_interval range = tap_facts_of(node->inputs[node->input_count - 1])->range;
    const tap_interval usable = {TAP_SMALLEST_NORMAL_HALF, TAP_LARGEST_DIVISOR};
    return !tap_interval_holds(usable, range) &&
           !tap_interval_holds(usable, (tap_interval){-range.high, -range.low});
}

static bool may_have_large_scores(const tap_node *node) {
    return is_in_half(node) &&
           (node->op->flops || tap_interval_peak(tap_facts_of(node->inputs[0])->range) > 8);
}

static bool has_tiny_floor(const tap_node *node) {
    return tap_facts_of(node->inputs[0])->floor > 0;
}

static bool is_exp(const tap_node *node) {
    return node->op == &tap_op_exp && is_in_half(node);
}

static bool has_softplus(const tap_node *node) {
    return node->op == &tap_op_softplus || node->op == &tap_op_mish || contains_product(node);
}

static bool has_log_softmax(const tap_node *node) {
    return node->op == &tap_op_log_softmax || node->op == &tap_op_softmax_cross_entropy_loss;
}

static bool is_rms_norm(const tap_node *node) {
    return node->op == &tap_op_rms_norm || node->op == &tap_op_simplified_layer_norm ||
           node->op == &tap_op_skip_rms_norm;
}

static bool is_norm_of_one(const tap_node *node) {
    return node->op == &tap_op_layer_norm && tap_norm_lanes(node).extent == 1;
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
    return compares && tap_reads_floats(node) &&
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
    return (node->op == &tap_op_div || node->op == &tap_op_mod) && !tap_reads_floats(node);
}

static tap_hazard hazard_of(const tap_node *node) {
    return node->outputs[0]->facts ? node->outputs[0]->facts->hazard : TAP_HAZARD_NONE;
}

static bool may_need_64_bits(const tap_node *node) {
    return hazard_of(node) == TAP_HAZARD_WIDE_INTEGER;
}

static bool has_huge_constant(const tap_node *node) {
    return hazard_of(node) == TAP_HAZARD_HUGE_CONSTANT;
}

static bool has_tiny_constant(const tap_node *node) {
    return hazard_of(node) == TAP_HAZARD_TINY_CONSTANT;
}

static bool rounds_position(const tap_node *node) {
    return hazard_of(node) == TAP_HAZARD_POSITION;
}

static bool is_large_integer_sum(const tap_node *node) {
    return node->op == &tap_op_reduce_sum && !tap_reads_floats(node) &&
           tap_interval_peak(tap_facts_of(node->outputs[0])->range) > 1 << 24;
}

static bool is_float_cum_sum(const tap_node *node) {
    return node->op == &tap_op_cum_sum && tap_reads_floats(node);
}

static bool has_running_sum(const tap_node *node) {
    return node->op == &tap_op_cum_sum || node->op == &tap_op_top_k;
}

static bool is_long_cum_sum(const tap_node *node) {
    return is_float_cum_sum(node) && tap_cum_sum_length(node) > TAP_LONGEST_SUM_BY_MATRIX;
}

const tap_workaround_entry tap_number_workarounds[TAP_WORKAROUND_COUNT] = {
    [TAP_SEPARATE_FROM_PRODUCT] =
        {follows_product, false,
         "HTP's Sigmoid, Tanh and Gelu are less exact straight after a product"},
    [TAP_REFINE_FUNCTION] =
        {needs_small_results, false,
         "HTP's functions are rough where their results are small, or their inputs large"},
    [TAP_SCALE_DIVISOR] = {may_divide_at_extremes, false,
                           "HTP's Div is wrong for a divisor above 16,384, or a subnormal one"},
    [TAP_CENTRE_SOFTMAX] = {may_have_large_scores, false,
                            "HTP's Softmax loses digits as its inputs grow"},
    [TAP_KEEP_FLOOR] = {has_tiny_floor, false, "a floor that is too small for FP16 becomes 0"},
    [TAP_KEEP_TRUNCATION] = {tap_reads_floats, false, "HTP drops a Cast to an integer and back"},
    [TAP_CLAMP_EXP] = {is_exp, false, "HTP's Exp gives garbage below about -88"},
    [TAP_SPELL_OUT_SOFTPLUS] = {has_softplus, false, "HTP's Softplus gives garbage far from zero"},
    [TAP_SPELL_OUT_LOG_SOFTMAX] =
        {has_log_softmax, false, "HTP's LogSoftmax is wrong for one element, and rough near zero"},
    [TAP_FLATTEN_RMS_NORM] =
        {is_rms_norm, false,
         "HTP's RmsNorm is wrong if the third axis from the end is longer than 8"},
    [TAP_SPELL_OUT_NORM_OF_ONE] = {is_norm_of_one, false,
                                   "HTP's LayerNorm can crash on rows of one element"},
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
    [TAP_AVOID_WIDE_INTEGER] = {may_need_64_bits, true,
                                "its int64 values may not fit in the 32 bits that HTP has"},
    [TAP_AVOID_HUGE_CONSTANT] = {has_huge_constant, true,
                                 "it works with a constant too large for FP16"},
    [TAP_AVOID_TINY_CONSTANT] = {has_tiny_constant, true,
                                 "it scales by a constant too small for FP16"},
    [TAP_AVOID_ROUNDED_POSITION] =
        {rounds_position, true,
         "it computes with positions or indices, for which FP16 has too few digits"},
    [TAP_AVOID_INTEGER_SUM] = {is_large_integer_sum, true,
                               "HTP rounds a sum of integers to 24 bits"},
    [TAP_SUM_BY_MATRIX] = {is_float_cum_sum, false, "HTP's CumSum drifts"},
    [TAP_SUM_ALONG_ROWS] = {has_running_sum, false,
                            "HTP's CumSum is wrong if more than 32 elements follow its axis"},
    [TAP_AVOID_LONG_CUM_SUM] = {is_long_cum_sum, true, "HTP's CumSum drifts"},
};
