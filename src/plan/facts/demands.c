// Propagates demands backwards: from what a node's readers need of its results to what it needs of
// its inputs.

#include "base/half.h"
#include "base/numbers.h"
#include "plan/facts/steps.h"

// FP16 holds an angle up to this within 2e-3.
#define LARGEST_PLAIN_ANGLE 8.0

static tap_interval half_range(void) {
    return tap_interval_around_zero(TAP_LARGEST_HALF);
}

static bool casts(const tap_node *node) {
    return node->op == &tap_op_cast || node->op == &tap_op_cast_like;
}

// What the readers of all the results that come from the first input demand.
static tap_facts demands_on_results(const tap_node *node) {
    tap_facts all = *node->outputs[0]->facts;
    for (size_t i = 1; node->op == &tap_op_split && i < node->output_count; i++) {
        const tap_facts *more = node->outputs[i]->facts;
        all.safe = tap_interval_common(all.safe, more->safe);
        all.saturation = more->saturation < all.saturation ? more->saturation : all.saturation;
        all.is_only_moved &= more->is_only_moved;
        all.is_only_summed &= more->is_only_summed;
        all.hazard = all.hazard ? all.hazard : more->hazard;
    }
    return all;
}

// A Min, Max or Clip makes saturation harmless on the side that it bounds, unless its constant
// bound is itself out of range.
static tap_interval past_bounds(const tap_node *node, size_t input, tap_interval safe) {
    const tap_op *op = node->op;
    const bool is_constant = tap_is_constant(node->inputs[input]);
    for (size_t i = 0; i < node->input_count; i++) {
        const bool is_other = node->inputs[i] && (i != input || is_constant);
        const tap_interval range = is_other ? node->inputs[i]->facts->range : TAP_EVERY_NUMBER;
        const bool is_own = i == input && is_constant;
        if (op == &tap_op_max || (op == &tap_op_clip && i == 1)) {
            safe.low = is_own || range.low >= -TAP_LARGEST_HALF ? -INFINITY : safe.low;
        } else if (op == &tap_op_min || (op == &tap_op_clip && i == 2)) {
            safe.high = is_own || range.high <= TAP_LARGEST_HALF ? INFINITY : safe.high;
        }
    }
    return safe;
}

static tap_facts demands_of_selection(const tap_node *node, size_t input, tap_facts wanted) {
    const bool bounds = TAP_IS_ONE_OF(node->op, &tap_op_max, &tap_op_min, &tap_op_clip);
    const bool picks = TAP_IS_ONE_OF(node->op, &tap_op_reduce_max, &tap_op_reduce_min,
                                     &tap_op_max_pool, &tap_op_global_max_pool, &tap_op_top_k);
    const bool is_float = tap_dtype_is_float(tap_input(node, input)->dtype);
    if (bounds && is_float) {
        wanted.safe = past_bounds(node, input, wanted.safe);
    }
    if (picks && is_float) {
        wanted.safe = tap_interval_common(wanted.safe, half_range());
        // A masked element loses the comparison, so only the other elements reach the result.
        wanted.saturation =
            node->op == &tap_op_top_k ? TAP_SATURATION_MATTERS : TAP_SATURATES_AS_SCORE;
    }
    wanted.is_only_moved &= !bounds && !picks;
    return wanted;
}

static tap_facts demands_on_integers(const tap_node *node, size_t input, const tap_facts *result) {
    tap_facts wanted = {.safe = TAP_EVERY_NUMBER};
    if (tap_indexes_with(node, input)) {
        // An index that saturates is out of range either way.
        wanted.saturation = TAP_SATURATES_AS_SCORE;
    } else if (tap_offset_operand(node) == input) {
        const tap_interval fitting = tap_interval_common(
            result->safe, tap_input(node, 0)->dtype == TAP_INT64 && !result->saturation
                              ? tap_interval_around_zero(INT32_MAX)
                              : TAP_EVERY_NUMBER);
        const double offset = tap_interval_peak(node->inputs[1 - input]->facts->range);
        wanted.safe = (tap_interval){fitting.low + offset, fitting.high - offset};
        wanted.saturation = result->saturation;
    } else if (casts(node) && tap_output(node, 0)->dtype != TAP_BOOL) {
        wanted.safe = result->safe;
    }
    return wanted;
}

// Recognises a mask: a huge constant times an integer, or times a float input that users give as 0
// or 1.
static tap_facts demands_of_product(const tap_node *node, size_t input, const tap_facts *result) {
    const tap_value *other = node->inputs[1 - input];
    const bool is_plain_factor = tap_is_constant(other) || other->facts->is_whole;
    tap_facts wanted = {.safe = half_range(), .is_only_summed = result->is_only_summed};
    if (is_plain_factor || result->saturation == TAP_SATURATES_AS_MASK) {
        wanted.saturation = result->saturation;
    }
    if (is_plain_factor && other->facts->range.low >= 0 &&
        tap_interval_peak(other->facts->range) > 0.01) {
        wanted.safe.low = fmin(result->safe.low, wanted.safe.low);
    }
    return wanted;
}

static bool ignores_magnitude(const tap_node *node, size_t input) {
    if (TAP_IS_ONE_OF(node->op, &tap_op_equal, &tap_op_less, &tap_op_greater, &tap_op_less_or_equal,
                      &tap_op_greater_or_equal)) {
        return tap_is_constant(node->inputs[input]) || tap_is_constant(node->inputs[1 - input]);
    }
    return (casts(node) && tap_output(node, 0)->dtype == TAP_BOOL) ||
           TAP_IS_ONE_OF(node->op, &tap_op_sigmoid, &tap_op_hard_sigmoid, &tap_op_tanh, &tap_op_erf,
                         &tap_op_sign, &tap_op_softsign, &tap_op_atan, &tap_op_quantize_linear,
                         &tap_op_ms_quantize_linear);
}

static tap_facts demands_on_floats(const tap_node *node, size_t input, const tap_facts *result) {
    enum { ATTENTION_MASK = 3 };
    const tap_op *op = node->op;
    const tap_interval open_below = {-INFINITY, TAP_LARGEST_HALF};
    tap_facts wanted = {.safe = half_range()};
    if (ignores_magnitude(node, input)) {
        wanted = (tap_facts){.safe = TAP_EVERY_NUMBER, .saturation = TAP_SATURATES_AS_SCORE};
    } else if (TAP_IS_ONE_OF(op, &tap_op_softmax, &tap_op_exp, &tap_op_relu)) {
        wanted.safe = open_below;
        wanted.saturation = op == &tap_op_relu ? TAP_SATURATION_MATTERS : TAP_SATURATES_AS_SCORE;
    } else if (op == &tap_op_attention && input == ATTENTION_MASK) {
        wanted = (tap_facts){.safe = open_below, .saturation = TAP_SATURATES_AS_MASK};
    } else if (TAP_IS_ONE_OF(op, &tap_op_arg_max, &tap_op_arg_min, &tap_op_hardmax)) {
        wanted.saturation = TAP_SATURATES_AS_SCORE;
    } else if (TAP_IS_ONE_OF(op, &tap_op_add, &tap_op_sub, &tap_op_sum)) {
        const bool masks = result->safe.low == -INFINITY && result->saturation;
        const bool is_negated = op == &tap_op_sub && input;
        wanted.safe.low = masks && !is_negated ? -INFINITY : wanted.safe.low;
        wanted.safe.high = masks && is_negated ? INFINITY : wanted.safe.high;
        wanted.saturation = result->saturation ? TAP_SATURATES_AS_MASK : TAP_SATURATION_MATTERS;
        wanted.is_only_summed = result->is_only_summed;
    } else if (op == &tap_op_mul || (op == &tap_op_div && !input)) {
        wanted = demands_of_product(node, input, result);
    } else if (TAP_IS_ONE_OF(op, &tap_op_average_pool, &tap_op_global_average_pool, &tap_op_resize,
                             &tap_op_reduce_mean)) {
        wanted.is_only_summed = result->is_only_summed;
    } else {
        wanted.is_only_summed = op->flops;
    }
    return wanted;
}

static bool is_exact_in_half(const tap_facts *facts) {
    return facts->is_whole && tap_interval_peak(facts->range) <= TAP_LARGEST_WHOLE_HALF;
}

static bool is_known_large_index(const tap_value *value) {
    const tap_facts *facts = value->facts;
    const double peak = tap_interval_peak(facts->range);
    // A mask is whole too.
    return facts->is_position && facts->is_whole && !tap_is_constant(value) &&
           peak > TAP_LARGEST_WHOLE_HALF && peak < INT32_MAX && !facts->saturation;
}

// Whether the node's result depends on digits of a position that FP16 would round away.
static bool needs_every_digit(const tap_node *node) {
    const tap_facts *operand = tap_input_value(node, 0) ? node->inputs[0]->facts : NULL;
    if (!operand || is_known_large_index(node->outputs[0])) {
        return operand && node->outputs[0]->is_output;
    }
    if (!operand->is_position) {
        return false;
    }
    if (node->op == &tap_op_sin || node->op == &tap_op_cos) {
        return !is_exact_in_half(operand) &&
               tap_interval_peak(operand->range) > LARGEST_PLAIN_ANGLE;
    }
    const tap_dtype result = tap_output(node, 0)->dtype;
    const bool truncates = casts(node) && !tap_dtype_is_float(result) && result != TAP_BOOL;
    return tap_dtype_is_float(tap_input(node, 0)->dtype) && !is_exact_in_half(operand) &&
           (truncates ||
            TAP_IS_ONE_OF(node->op, &tap_op_floor, &tap_op_ceil, &tap_op_round, &tap_op_mod));
}

static bool cancels_digits(const tap_node *node) {
    return node->op == &tap_op_sub &&
           (is_known_large_index(node->inputs[0]) || is_known_large_index(node->inputs[1])) &&
           node->outputs[0]->facts->is_position;
}

static void find_self_gate(const tap_node *node) {
    for (size_t i = 0; node->op == &tap_op_mul && i < 2; i++) {
        const tap_value *gate = node->inputs[i];
        if (gate && gate->uses == 1 && gate->producer) {
            tap_editable_facts(gate)->is_self_gate =
                tap_input_value(gate->producer, 0) == node->inputs[1 - i];
        }
    }
}

void tap_infer_demands(const tap_node *node) {
    const tap_facts result = demands_on_results(node);
    const bool is_exact = result.hazard || needs_every_digit(node) || cancels_digits(node);
    tap_editable_facts(node->outputs[0])->hazard = is_exact ? TAP_HAZARD_POSITION : TAP_HAZARD_NONE;
    find_self_gate(node);
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = node->inputs[i];
        if (!input || tap_has_input(node->op->shape_inputs, i)) {
            continue;
        }
        tap_facts *facts = tap_editable_facts(input);
        if (is_exact && facts->is_position && !is_exact_in_half(facts)) {
            facts->hazard = TAP_HAZARD_POSITION;
        }
        // The CPU takes any number, but must be given the true one.
        if (is_exact || node->constraint != TAP_UNCONSTRAINED) {
            facts->saturation = TAP_SATURATION_MATTERS;
            facts->is_only_summed = false;
            continue;
        }
        const tap_facts wanted = tap_selects_from(node, i) ? demands_of_selection(node, i, result)
                                 : tap_dtype_is_float(input->tensor.dtype)
                                     ? demands_on_floats(node, i, &result)
                                     : demands_on_integers(node, i, &result);
        facts->safe = tap_interval_common(facts->safe, wanted.safe);
        facts->saturation =
            wanted.saturation < facts->saturation ? wanted.saturation : facts->saturation;
        facts->is_only_moved &= wanted.is_only_moved;
        facts->is_only_summed &= wanted.is_only_summed;
    }
}
