// Finds the nodes whose operands or results the graph shows not to fit, and follows such values
// until they are small again.

#include "base/half.h"
#include "plan/facts/steps.h"

// FP16 holds a smaller constant with an error of over 0.4%.
#define SMALLEST_FACTOR 0x1p-17

static bool fits_int32(tap_interval range) {
    return tap_interval_holds((tap_interval){INT32_MIN, INT32_MAX}, range);
}

static bool is_sign(const tap_value *value) {
    return tap_interval_peak(value->facts->range) <= 1;
}

// An operand that the graph does not bound fits, or else is stopped on its way to the target.
static bool may_overflow(const tap_node *node) {
    const tap_op *op = node->op;
    if (op == &tap_op_mul) {
        return !is_sign(node->inputs[0]) && !is_sign(node->inputs[1]);
    }
    if (op == &tap_op_add || op == &tap_op_sub) {
        return tap_offset_operand(node) == SIZE_MAX && !node->outputs[0]->facts->saturation;
    }
    return op == &tap_op_cum_sum ? !node->outputs[0]->facts->saturation
                                 : op == &tap_op_reduce_sum || op == &tap_op_pow;
}

static bool is_huge_constant(const tap_value *value) {
    const tap_facts *facts = value->facts;
    const tap_interval held = tap_interval_common(facts->safe, facts->range);
    return tap_is_constant(value) && tap_dtype_is_float(value->tensor.dtype) &&
           tap_tensor_count(&value->tensor) && !facts->saturation &&
           !tap_interval_holds(held, facts->range);
}

// The target's Where can make an infinity, although none of its constants is one.
static bool selects_infinity(const tap_node *node, const tap_value *value) {
    return node->op == &tap_op_where && value->facts->range.high == -INFINITY &&
           tap_tensor_count(&value->tensor) == 1;
}

// Whether a huge element of the input is sure to leave one in the result.
static bool passes_on(const tap_node *node, size_t input) {
    const tap_op *op = node->op;
    if (op == &tap_op_mul) {
        return tap_facts_of(node->inputs[1 - input])->is_whole;
    }
    return tap_selects_from(node, input) || op == &tap_op_add || op == &tap_op_sub ||
           op == &tap_op_sum || op == &tap_op_neg || op == &tap_op_log_softmax;
}

static bool has_tiny_factor(const tap_node *node) {
    for (size_t i = 0; (node->op == &tap_op_mul || node->op == &tap_op_div) && i < 2; i++) {
        const double peak = tap_interval_peak(node->inputs[i]->facts->range);
        if (tap_is_constant(node->inputs[i]) && peak > 0 && peak < SMALLEST_FACTOR) {
            return true;
        }
    }
    return false;
}

void tap_infer_hazards(const tap_node *node) {
    tap_facts *result = tap_editable_facts(node->outputs[0]);
    const tap_dtype dtype = tap_output(node, 0)->dtype;
    const bool may_be_wide = dtype == TAP_INT64 && !fits_int32(result->range);
    bool is_wide = may_be_wide && may_overflow(node);
    tap_hazard hazard = is_wide ? TAP_HAZARD_WIDE_INTEGER : TAP_HAZARD_NONE;
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = node->inputs[i];
        if (!input || tap_indexes_with(node, i) || tap_has_input(node->op->shape_inputs, i)) {
            continue;
        }
        if (input->tensor.dtype == TAP_INT64 && input->facts->is_wide) {
            hazard = TAP_HAZARD_WIDE_INTEGER;
            is_wide |= may_be_wide;
        } else if (input->facts->is_wide ||
                   (is_huge_constant(input) && !selects_infinity(node, input))) {
            hazard = TAP_HAZARD_HUGE_CONSTANT;
            is_wide |= passes_on(node, i) && !result->saturation &&
                       tap_interval_peak(result->range) > TAP_LARGEST_HALF;
        }
    }
    hazard = !hazard && has_tiny_factor(node) ? TAP_HAZARD_TINY_CONSTANT : hazard;
    result->hazard = result->hazard ? result->hazard : hazard;
    for (size_t i = 0; i < node->output_count; i++) {
        tap_editable_facts(node->outputs[i])->is_wide =
            is_wide && tap_output(node, i)->dtype == dtype;
    }
}
