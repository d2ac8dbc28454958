// Softmax, LogSoftmax and the losses that are built on it.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/lower/lowering.h"
#include "base/half.h"
#include "ops/layers/loss.h"
#include "ops/layers/normalization.h"

// The largest term of the sum is 1. It is left out of the sum, where it would round the others
// away.
static tap_expr *log_softmax(tap_expr *rows) {
    if (!tap_is_avoided(rows, TAP_SPELL_OUT_LOG_SOFTMAX)) {
        return tap_along_rows("LogSoftmax", rows);
    }
    const unsigned axis = tap_last_axis(rows);
    tap_expr *shifted = tap_minus(rows, tap_reduced("ReduceMax", rows, axis));
    tap_expr *zero = tap_number(rows, 0);
    tap_expr *is_lower = tap_below(shifted, 0);
    tap_expr *powers = tap_exp(shifted);
    tap_expr *lower = tap_reduced("ReduceSum", tap_chosen(is_lower, powers, zero), axis);
    tap_expr *peaks =
        tap_reduced("ReduceSum", tap_chosen(is_lower, zero, tap_number(rows, 1)), axis);
    tap_expr *others = tap_plus(lower, tap_shifted(peaks, -1));
    tap_expr *logarithm = tap_log1p(others);
    if (tap_count_over(rows, axis) > TAP_LARGEST_HALF / 2) {
        logarithm = tap_unless_sum_overflows(others, logarithm, powers, axis);
    }
    return tap_minus(shifted, logarithm);
}

static tap_status lower_softmax(tap_qnn_builder *b, const tap_lowering *self) {
    tap_expr *x = tap_operand(b, 0);
    const tap_lanes lanes = tap_norm_lanes(b->node);
    tap_expr *rows = tap_as_rows(x, lanes);
    tap_expr *y = self->op == &tap_op_softmax ? tap_softmax(rows) : log_softmax(rows);
    return tap_emit_output(tap_from_rows(y, lanes, x->shape), 0);
}

// The weight of each sample, or 0 for one that is ignored. A label out of range fails the Gather.
static tap_expr *sample_weights(tap_expr *labels, tap_expr *class_weights, int64_t ignored) {
    tap_expr *list = tap_viewed(labels, (tap_shape){1, {(int64_t)tap_shape_count(&labels->shape)}});
    if (ignored < INT32_MIN || ignored > INT32_MAX) {
        return tap_viewed(tap_gathered(class_weights, list, 0), labels->shape);
    }
    tap_expr *is_ignored = tap_equal_to(list, (double)ignored);
    tap_expr *found =
        tap_gathered(class_weights, tap_chosen(is_ignored, tap_number(list, 0), list), 0);
    return tap_viewed(tap_chosen(is_ignored, tap_number(found, 0), found), labels->shape);
}

// Two means have the ratio of their sums, and stay in range.
static tap_expr *combined(tap_expr *losses, tap_expr *weights, int reduction) {
    const unsigned all = ~0U;
    if (reduction == TAP_LOSS_MEAN) {
        return tap_over(tap_reduced("ReduceMean", losses, all),
                        tap_reduced("ReduceMean", weights, all));
    }
    return reduction == TAP_LOSS_SUM ? tap_reduced("ReduceSum", losses, all) : losses;
}

static tap_status lower_loss(tap_qnn_builder *b, const tap_lowering *self) {
    enum { SCORES, LABELS, WEIGHTS };
    const tap_loss_params *params = b->node->params;
    tap_expr *x = tap_operand(b, SCORES);
    const tap_lanes lanes = tap_lanes_of(&tap_input(b->node, SCORES)->shape, 1, 2);
    tap_expr *rows = tap_as_rows(x, lanes);
    if (self->op == &tap_op_softmax_cross_entropy_loss) {
        rows = log_softmax(rows);
        TAP_TRY(tap_emit_output(tap_from_rows(rows, lanes, x->shape), 1));
    }
    tap_expr *classes = tap_counting(b, (int64_t)lanes.extent);
    tap_shape per_sample = rows->shape;
    per_sample.dims[per_sample.rank - 1] = 1;
    tap_expr *labels = tap_viewed(tap_converted(tap_operand(b, LABELS), TAP_INT32), per_sample);
    tap_expr *is_label = tap_compared("ElementWiseEqual", labels, classes);
    tap_expr *scores =
        tap_reduced("ReduceSum", tap_chosen(is_label, rows, tap_number(x, 0)), tap_last_axis(rows));
    tap_expr *given = tap_operand(b, WEIGHTS);
    tap_expr *class_weights =
        given ? tap_viewed(given, classes->shape) : tap_repeated(x, classes->shape, 1);
    tap_expr *weights = sample_weights(labels, class_weights, params->ignore_index);
    tap_expr *losses = tap_times(tap_scaled(scores, -1), weights);
    return tap_emit_output(combined(losses, weights, params->reduction), 0);
}

const tap_lowering tap_softmax_lowerings[] = {
    {&tap_op_softmax, NULL, lower_softmax, .takes_any_rank = true},
    {&tap_op_log_softmax, NULL, lower_softmax, .takes_any_rank = true},
    {&tap_op_negative_log_likelihood_loss, NULL, lower_loss, .takes_any_rank = true},
    {&tap_op_softmax_cross_entropy_loss, NULL, lower_loss, .takes_any_rank = true,
     .gives_several = true},
    {0},
};
