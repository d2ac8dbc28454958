#include "backends/qnn/workarounds_maths.h"

#include <math.h>

#include "ops/reduction/reduce.h"
#include "passes/match.h"

static bool is_of_floats(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 0)->dtype);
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

static const struct {
    bool (*applies)(const tap_node *node);
    bool falls_back; // otherwise the node's lowering emits an equivalent
    const char *reason;
} workarounds[TAP_MATHS_WORKAROUND_COUNT] = {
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
    [TAP_AVOID_WIDE_PRODUCT] = {is_wide_product, true,
                                "on HTP an int64 product saturates at 32 bits"},
    [TAP_AVOID_INTEGER_SUM] = {is_integer_sum, true, "HTP rounds a sum of integers to 24 bits"},
    [TAP_SUM_BY_MATRIX] = {is_float_cum_sum, false, "HTP's CumSum drifts"},
    [TAP_AVOID_LONG_CUM_SUM] = {is_long_cum_sum, true, "HTP's CumSum drifts"},
};

bool tap_needs_maths_workaround(const tap_options *options, tap_maths_workaround which,
                                const tap_node *node) {
    return !options->no_workarounds && workarounds[which].applies(node);
}

const char *tap_maths_workaround_fallback(const tap_options *options, const tap_node *node) {
    for (tap_maths_workaround which = 0; which < TAP_MATHS_WORKAROUND_COUNT; which++) {
        if (workarounds[which].falls_back && tap_needs_maths_workaround(options, which, node)) {
            return workarounds[which].reason;
        }
    }
    return NULL;
}
