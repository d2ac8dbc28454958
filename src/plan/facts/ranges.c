// Interval arithmetic, and what else follows from a node's operands. Products and norms are left
// unbounded, since their bounds would be too loose to use.

#include "base/half.h"
#include "ops/reduction/reduce.h"
#include "plan/facts/steps.h"

static tap_interval range_of(const tap_node *node, size_t input) {
    return node->inputs[input]->facts->range;
}

static tap_interval negated(tap_interval a) {
    return (tap_interval){-a.high, -a.low};
}

// Opposite infinities make NaN, which fmax and fmin pass over.
static tap_interval sum(tap_interval a, tap_interval b) {
    return (tap_interval){fmax(a.low + b.low, -INFINITY), fmin(a.high + b.high, INFINITY)};
}

static tap_interval product(tap_interval a, tap_interval b) {
    const double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
    tap_interval result = TAP_NO_NUMBER;
    for (size_t i = 0; i < 4; i++) {
        const double corner = isnan(corners[i]) ? 0 : corners[i];
        result = tap_interval_hull(result, (tap_interval){corner, corner});
    }
    return result;
}

static tap_interval magnitude(tap_interval a) {
    return (tap_interval){fmax(fmax(a.low, -a.high), 0), tap_interval_peak(a)};
}

static tap_interval quotient(tap_interval a, tap_interval b) {
    return magnitude(b).low > 0 ? product(a, (tap_interval){1 / b.high, 1 / b.low})
                                : TAP_EVERY_NUMBER;
}

static tap_interval rounded_out(tap_interval a) {
    return (tap_interval){floor(a.low), ceil(a.high)};
}

static tap_interval greater(tap_interval a, tap_interval b) {
    return (tap_interval){fmax(a.low, b.low), fmax(a.high, b.high)};
}

static tap_interval lesser(tap_interval a, tap_interval b) {
    return negated(greater(negated(a), negated(b)));
}

static tap_interval range_of_selection(const tap_node *node) {
    const tap_op *op = node->op;
    const bool adds_zeros = op == &tap_op_trilu || (op == &tap_op_pad && !tap_input_value(node, 2));
    tap_interval range = adds_zeros ? (tap_interval){0, 0} : TAP_NO_NUMBER;
    for (size_t i = 0; i < node->input_count; i++) {
        if (!tap_selects_from(node, i)) {
            continue;
        }
        const bool raises = i && (op == &tap_op_max || (op == &tap_op_clip && i == 1));
        const bool lowers = i && (op == &tap_op_min || (op == &tap_op_clip && i == 2));
        range = (raises ? greater : lowers ? lesser : tap_interval_hull)(range, range_of(node, i));
    }
    return range;
}

static bool is_outer_product(const tap_node *node) {
    const tap_shape *left = node->op == &tap_op_matmul ? &tap_input(node, 0)->shape : NULL;
    return left && left->dims[left->rank - 1] == 1;
}

static bool is_rounding(const tap_op *op) {
    return op == &tap_op_floor || op == &tap_op_ceil || op == &tap_op_round;
}

static bool range_of_arithmetic(const tap_node *node, tap_interval *range) {
    const tap_op *op = node->op;
    const tap_interval a = range_of(node, 0);
    const tap_interval b = tap_input_value(node, 1) ? range_of(node, 1) : a;
    if (op == &tap_op_add || op == &tap_op_sub) {
        *range = sum(a, op == &tap_op_add ? b : negated(b));
    } else if (op == &tap_op_mul && node->inputs[0] == node->inputs[1]) {
        *range = product(magnitude(a), magnitude(a));
    } else if (op == &tap_op_mul || is_outer_product(node)) {
        *range = product(a, b);
    } else if (op == &tap_op_div) {
        const bool truncates = !tap_dtype_is_float(tap_input(node, 0)->dtype);
        *range = truncates ? tap_interval_common(rounded_out(quotient(a, b)),
                                                 tap_interval_around_zero(tap_interval_peak(a)))
                           : quotient(a, b);
    } else if (op == &tap_op_mod) {
        *range = tap_interval_around_zero(tap_interval_peak(b));
    } else if (op == &tap_op_neg || op == &tap_op_abs) {
        *range = op == &tap_op_neg ? negated(a) : magnitude(a);
    } else if (op == &tap_op_range) {
        *range = tap_interval_hull(a, b);
    } else if (op == &tap_op_cast || op == &tap_op_cast_like || is_rounding(op)) {
        *range = rounded_out(a);
    } else {
        return false;
    }
    return true;
}

static double count_of_terms(const tap_node *node) {
    const double count = (double)tap_tensor_count(tap_input(node, 0));
    if (node->op == &tap_op_reduce_sum) {
        return count / fmax((double)tap_tensor_count(tap_output(node, 0)), 1);
    }
    return tap_cum_sum_length(node) ? (double)tap_cum_sum_length(node) : count;
}

static tap_interval range_of_function(const tap_node *node) {
    const tap_op *op = node->op;
    const tap_interval a = range_of(node, 0);
    if (op == &tap_op_sigmoid || op == &tap_op_hard_sigmoid || op == &tap_op_softmax) {
        return (tap_interval){0, 1};
    }
    if (op == &tap_op_tanh || op == &tap_op_sin || op == &tap_op_cos || op == &tap_op_erf ||
        op == &tap_op_sign) {
        return (tap_interval){-1, 1};
    }
    if (op == &tap_op_relu || op == &tap_op_sqrt) {
        const tap_interval above = greater(a, (tap_interval){0, 0});
        return op == &tap_op_relu ? above : (tap_interval){sqrt(above.low), sqrt(above.high)};
    }
    if (op == &tap_op_exp) {
        return (tap_interval){exp(a.low), exp(a.high)};
    }
    if (op == &tap_op_cum_sum || op == &tap_op_reduce_sum) {
        return product(a, (tap_interval){0, count_of_terms(node)});
    }
    return op == &tap_op_reduce_mean ? a : TAP_EVERY_NUMBER;
}

static double tiny_floor(const tap_value *bound) {
    const tap_interval range = tap_is_constant(bound) ? bound->facts->range : TAP_EVERY_NUMBER;
    const bool is_tiny = range.low > 0 && range.high < TAP_SMALLEST_NORMAL_HALF;
    return is_tiny && range.low == range.high ? range.low : 0;
}

static double floor_of(const tap_node *node) {
    const tap_op *op = node->op;
    if ((op == &tap_op_add || op == &tap_op_max) && node->input_count == 2) {
        return fmax(tiny_floor(node->inputs[0]), tiny_floor(node->inputs[1]));
    }
    const double own = op == &tap_op_clip ? tiny_floor(tap_input_value(node, 1)) : 0;
    const double given = node->inputs[0]->facts->floor;
    if (op == &tap_op_sqrt) {
        return sqrt(given);
    }
    const bool mixes = op == &tap_op_concat || op == &tap_op_pad || op == &tap_op_max ||
                       (op == &tap_op_clip && tap_input_value(node, 1));
    return own > 0 || mixes || !tap_selects_from(node, 0) ? own : given;
}

static void set_range(const tap_value *value, tap_interval range) {
    tap_facts *facts = tap_editable_facts(value);
    // A narrow integer starts with its type's range, and wraps round rather than leave it.
    if (tap_interval_holds(facts->range, range)) {
        facts->range = range;
    }
}

static bool infer_indices(const tap_node *node) {
    const bool is_top_k = node->op == &tap_op_top_k;
    if (!is_top_k && node->op != &tap_op_arg_max && node->op != &tap_op_arg_min) {
        return false;
    }
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const int64_t axis = is_top_k ? ((const tap_top_k_params *)node->params)->axis
                                  : ((const tap_arg_params *)node->params)->axis;
    const double length = (double)shape->dims[tap_axis_from_start(axis, shape->rank)];
    set_range(node->outputs[node->output_count - 1], (tap_interval){0, length - 1});
    return !is_top_k;
}

void tap_infer_ranges(const tap_node *node) {
    if (!tap_input_value(node, 0) || infer_indices(node)) {
        return;
    }
    const tap_op *op = node->op;
    const bool selects = tap_selects_from(node, 0) || tap_selects_from(node, 2);
    tap_interval range = TAP_EVERY_NUMBER;
    const bool is_arithmetic = !selects && range_of_arithmetic(node, &range);
    if (!is_arithmetic) {
        range = selects ? range_of_selection(node) : range_of_function(node);
    }
    bool is_whole = selects || (is_arithmetic && op != &tap_op_div);
    bool is_position = selects || is_arithmetic;
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = node->inputs[i];
        if (input && (!selects || tap_selects_from(node, i))) {
            is_whole &= input->facts->is_whole;
            is_position &= input->facts->is_position || !tap_dtype_is_float(input->tensor.dtype);
        }
    }
    for (size_t i = 0; i < (op == &tap_op_split ? node->output_count : 1); i++) {
        tap_facts *facts = tap_editable_facts(node->outputs[i]);
        set_range(node->outputs[i], range);
        facts->floor = floor_of(node);
        facts->is_whole |= is_whole || is_rounding(op);
        facts->is_position = is_position && tap_dtype_is_float(tap_output(node, i)->dtype);
    }
}
