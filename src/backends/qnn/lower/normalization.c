// The layer, RMS, Lp and variance normalisations, and the forms with a sum before them.

#include <math.h>

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/layers/normalization.h"

static tap_expr *mean_of_rows(tap_expr *rows) {
    return tap_reduced("ReduceMean", rows, tap_last_axis(rows));
}

// 1 / sqrt(mean(rows^2) + epsilon), worked out in a unit that keeps the squares in range.
static tap_expr *inverse_deviation(tap_expr *rows, double epsilon) {
    tap_expr *least = tap_number(rows, sqrt(epsilon));
    tap_expr *unit = tap_larger(tap_unit_of(rows, tap_last_axis(rows)), least);
    tap_expr *scaled = tap_over(rows, unit);
    tap_expr *margin = tap_over(least, unit);
    tap_expr *variance =
        tap_plus(mean_of_rows(tap_times(scaled, scaled)), tap_times(margin, margin));
    return tap_over(tap_unary("ElementWiseRsqrt", variance), unit);
}

// A Gather that changes nothing keeps HTP from merging the norm with the ops before it.
static tap_expr *separated(tap_expr *rows) {
    const int axis = rows->shape.rank - 2;
    return tap_is_avoided(rows, TAP_SEPARATE_FROM_BROADCAST)
               ? tap_taken_evenly(rows, axis, 0, 1, rows->shape.dims[axis])
               : rows;
}

static tap_status lower_norm(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const tap_norm_params *params = node->params;
    const tap_lanes lanes = tap_norm_lanes(node);
    tap_expr *x = tap_operand(b, 0);
    tap_expr *rows = separated(tap_as_rows(x, lanes));
    tap_expr *scale = tap_operand(b, 1);
    tap_expr *bias = tap_operand(b, 2);
    const bool are_rows = tap_is_norm_row(node, 1) && tap_is_norm_row(node, 2);
    tap_expr *y = tap_normalised_rows(self->type, rows, are_rows ? scale : NULL,
                                      are_rows ? bias : NULL, params->epsilon);
    y = tap_from_rows(y, lanes, x->shape);
    if (!are_rows) {
        y = scale ? tap_times(y, scale) : y;
        y = bias ? tap_plus(y, bias) : y;
    }
    TAP_TRY(tap_emit_output(y, 0));
    if (node->op != &tap_op_layer_norm) {
        return tap_emit_output(inverse_deviation(rows, params->epsilon), 1);
    }
    tap_expr *mean = mean_of_rows(rows);
    TAP_TRY(tap_emit_output(mean, 1));
    return tap_emit_output(inverse_deviation(tap_minus(rows, mean), params->epsilon), 2);
}

static tap_status lower_skip_norm(tap_qnn_builder *b, const tap_lowering *self) {
    enum { SKIP = 1, GAMMA, BETA };
    enum { MEAN = 1, INVERSE_DEVIATION, SUM };
    const tap_norm_params *params = b->node->params;
    // The RMS form has no beta, and its bias moves up into that place.
    const bool is_centred = self->op == &tap_op_skip_layer_norm;
    tap_expr *beta = is_centred ? tap_operand(b, BETA) : NULL;
    tap_expr *bias = tap_operand(b, is_centred ? BETA + 1 : BETA);
    tap_expr *sum = tap_plus(tap_operand(b, 0), tap_operand(b, SKIP));
    const int last = sum->shape.rank - 1;
    if (bias) {
        sum = tap_plus(sum, tap_viewed(bias, (tap_shape){1, {sum->shape.dims[last]}}));
    }
    TAP_TRY(tap_emit_output(sum, SUM));
    tap_expr *rows = separated(tap_as_rows(sum, tap_lanes_of(&sum->shape, last, last + 1)));
    TAP_TRY(tap_emit_output(
        tap_normalised_rows(self->type, rows, tap_operand(b, GAMMA), beta, params->epsilon), 0));
    tap_expr *mean = mean_of_rows(rows);
    TAP_TRY(tap_emit_output(is_centred ? mean : tap_scaled(mean, 0), MEAN));
    tap_expr *deviations = is_centred ? tap_minus(rows, mean) : rows;
    return tap_emit_output(inverse_deviation(deviations, params->epsilon), INVERSE_DEVIATION);
}

// Dividing by the largest magnitude first keeps the sum in range. Zeros stay zeros.
static tap_expr *lp_norm(tap_expr *x) {
    const tap_node *node = x->builder->node;
    const tap_lp_norm_params *params = node->params;
    const unsigned axis = 1U << tap_stored_axis(tap_input(node, 0), params->axis);
    tap_expr *scaled = tap_over(x, tap_unit_of(x, axis));
    tap_expr *terms = params->p == 1 ? tap_magnitude(scaled) : tap_times(scaled, scaled);
    tap_expr *total = tap_reduced("ReduceSum", terms, axis);
    return tap_over(scaled, params->p == 1 ? total : tap_root(total));
}

static tap_status lower_variance_norm(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_variance_params *params = b->node->params;
    tap_expr *x = tap_operand(b, 0);
    unsigned axes = 0;
    TAP_TRY(tap_variance_axes(b->node, &axes));
    tap_expr *centred = tap_minus(x, tap_reduced("ReduceMean", x, axes));
    tap_expr *unit = tap_unit_of(centred, axes);
    tap_expr *scaled = tap_over(centred, unit);
    tap_expr *deviation = tap_root(tap_reduced("ReduceMean", tap_times(scaled, scaled), axes));
    deviation = tap_plus(deviation, tap_over(tap_number(x, params->epsilon), unit));
    return tap_emit_output(tap_over(scaled, tap_clamped(deviation, 0x1p-14, INFINITY)), 0);
}

// The rows of a table that the ids name, as [batch or 1, tokens, width].
static tap_expr *embedded(tap_qnn_builder *b, size_t table, tap_expr *ids) {
    tap_expr *rows = tap_operand(b, table);
    const tap_shape places = tap_shape_pad(&ids->shape, 2);
    return tap_viewed(tap_gathered(rows, tap_in_range(ids, rows->shape.dims[0]), 0),
                      (tap_shape){3, {places.dims[0], places.dims[1], rows->shape.dims[1]}});
}

static tap_status lower_embed_norm(tap_qnn_builder *b, const tap_lowering *self) {
    enum { WORD_IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, GAMMA, BETA, MASK, POSITION_IDS };
    enum { MASK_INDEX = 1, SUM };
    const tap_norm_params *params = b->node->params;
    tap_expr *ids = tap_operand(b, WORD_IDS);
    tap_expr *positions = tap_operand(b, POSITION_IDS);
    tap_expr *sum = tap_plus(
        embedded(b, WORDS, ids),
        embedded(b, POSITIONS, positions ? positions : tap_counting(b, ids->shape.dims[1])));
    if (tap_input_value(b->node, SEGMENTS)) {
        sum = tap_plus(sum, embedded(b, SEGMENTS, tap_operand(b, SEGMENT_IDS)));
    }
    TAP_TRY(tap_emit_output(sum, SUM));
    tap_expr *mask = tap_operand(b, MASK);
    tap_expr *is_real = mask ? tap_equal_to(mask, 1) : tap_less(ids, ids);
    TAP_TRY(tap_emit_output(tap_reduced("ReduceSum", tap_converted(is_real, TAP_INT32), 1U << 1),
                            MASK_INDEX));
    return tap_emit_output(tap_normalised_rows(self->type, separated(sum), tap_operand(b, GAMMA),
                                               tap_operand(b, BETA), params->epsilon),
                           0);
}

TAP_LOWER_AS(lp_norm)

#define ANY_FORM .takes_any_rank = true, .gives_several = true

const tap_lowering tap_normalization_lowerings[] = {
    {&tap_op_layer_norm, "LayerNorm", lower_norm, ANY_FORM},
    {&tap_op_rms_norm, "RmsNorm", lower_norm, ANY_FORM},
    {&tap_op_simplified_layer_norm, "RmsNorm", lower_norm, ANY_FORM},
    {&tap_op_skip_layer_norm, "LayerNorm", lower_skip_norm, ANY_FORM},
    {&tap_op_skip_rms_norm, "RmsNorm", lower_skip_norm, ANY_FORM},
    {&tap_op_embed_layer_norm, "LayerNorm", lower_embed_norm, ANY_FORM, .takes_any_type = true},
    {&tap_op_mean_variance_norm, NULL, lower_variance_norm, .takes_any_rank = true},
    {&tap_op_lp_norm, NULL, lower_lp_norm, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {0},
};
