// Softmax, LogSoftmax and LpNormalization.

#include "backends/qnn/along.h"
#include "backends/qnn/exponential.h"
#include "backends/qnn/lowering.h"
#include "ops/layers/normalization.h"

// The largest term of the sum is 1. Left out of it, it cannot swallow the others.
static tap_term *log_softmax_in_steps(tap_term *rows) {
    const unsigned axis = tap_last_axis(rows);
    tap_term *shifted = tap_minus(rows, tap_reduced("ReduceMax", rows, axis));
    tap_term *zero = tap_number(rows, 0);
    tap_term *is_lower = tap_below(shifted, 0);
    tap_term *lower = tap_reduced("ReduceSum", tap_chosen(is_lower, tap_exp(shifted), zero), axis);
    tap_term *peaks = tap_reduced("ReduceSum", tap_chosen(is_lower, zero, tap_number(rows, 1)), axis);
    return tap_minus(shifted, tap_log1p(tap_plus(lower, tap_shifted(peaks, -1))));
}

static tap_status lower_softmax(tap_qnn_builder *b, const tap_lowering *self) {
    tap_term *x = tap_operand(b, 0);
    const tap_lanes lanes = tap_norm_lanes(b->node);
    tap_term *rows = tap_as_rows(x, lanes);
    tap_term *y = tap_is_avoided(x, TAP_SPELL_OUT_LOG_SOFTMAX) ? log_softmax_in_steps(rows)
                                                               : tap_along_rows(self->type, rows);
    return tap_emit_term(tap_from_rows(y, lanes, x->shape), 0);
}

// Dividing by the largest magnitude first keeps the sum in range. Zeros stay zeros.
static tap_term *lp_norm(tap_term *x) {
    const tap_node *node = x->builder->node;
    const tap_lp_norm_params *params = node->params;
    const unsigned axis = 1U << tap_axis_as_stored(tap_input(node, 0), params->axis);
    tap_term *scaled = tap_over(x, tap_unit_of(x, axis));
    tap_term *terms = params->p == 1 ? tap_magnitude(scaled) : tap_times(scaled, scaled);
    tap_term *total = tap_reduced("ReduceSum", terms, axis);
    return tap_over(scaled, params->p == 1 ? total : tap_root(total));
}

TAP_LOWER_AS(lp_norm)

const tap_lowering tap_softmax_lowerings[] = {
    {&tap_op_softmax, "Softmax", lower_softmax, .takes_any_rank = true},
    {&tap_op_log_softmax, "LogSoftmax", lower_softmax, .takes_any_rank = true},
    {&tap_op_lp_norm, NULL, lower_lp_norm, .layout = {TAP_INPUT(0)}, .takes_any_rank = true},
    {0},
};
