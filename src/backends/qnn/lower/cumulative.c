// CumSum, CumProd and LogCumSumExp.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/reduction/reduce.h"
#include "ops/shaping/movement.h"

// HTP's own op has neither of these forms.
static bool is_plain(const tap_node *node) {
    const tap_cumulative_params *params = node->params;
    return !params->exclusive && !params->reverse;
}

static const char *refuses(const tap_node *node) {
    return tap_cum_sum_length(node) ? NULL : "its axis is not a valid constant";
}

typedef tap_expr *combination(tap_expr *a, tap_expr *b);

// Each position's element from `distance` before it, in the direction of the node; else `filler`.
static tap_expr *lagged(tap_expr *x, int axis, int64_t distance, double filler) {
    const tap_cumulative_params *params = x->builder->node->params;
    const int64_t size = x->shape.dims[axis];
    const int64_t shift = params->reverse ? -distance : distance;
    return tap_filled_outside(tap_extended(x, axis, TAP_PAD_WITH_EDGE, shift, size), axis,
                              tap_max(shift, 0), size + tap_min(shift, 0), tap_number(x, filler));
}

// After each step, a position has combined twice as many elements.
static tap_expr *scanned(tap_expr *x, int axis, combination *combine, double identity) {
    const tap_cumulative_params *params = x->builder->node->params;
    x = params->exclusive ? lagged(x, axis, 1, identity) : x;
    for (int64_t distance = 1; distance < x->shape.dims[axis]; distance *= 2) {
        x = combine(x, lagged(x, axis, distance, identity));
    }
    return x;
}

static int stored_axis(const tap_node *node) {
    const tap_cumulative_params *params = node->params;
    const tap_tensor *given = tap_optional_input(node, 1);
    return tap_stored_axis(tap_input(node, 0), given ? tap_int_at(given, 0) : params->axis);
}

static tap_expr *running_product(tap_expr *x) {
    return scanned(x, stored_axis(x->builder->node), tap_times, 1);
}

static tap_expr *log_add_exp(tap_expr *a, tap_expr *b) {
    tap_expr *peak = tap_larger(a, b);
    return tap_plus(peak, tap_log1p(tap_exp(tap_minus(tap_smaller(a, b), peak))));
}

// The identity is far enough from FP16's lowest for a difference to fit.
static tap_expr *running_log_sum(tap_expr *x) {
    return scanned(x, stored_axis(x->builder->node), log_add_exp, -32768);
}

// Row i marks the elements that make up result i.
static tap_status make_triangle(tap_qnn_builder *b, int64_t length, tap_value **triangle) {
    const tap_cumulative_params *params = b->node->params;
    TAP_TRY(
        tap_qnn_filled(b, "triangle", TAP_FLOAT32, &(tap_shape){2, {length, length}}, 0, triangle));
    for (int64_t i = 0; i < length; i++) {
        for (int64_t j = 0; j < length; j++) {
            const int64_t lead = params->reverse ? j - i : i - j;
            tap_set_int(&(*triangle)->tensor, (size_t)(i * length + j),
                        lead >= (params->exclusive != 0));
        }
    }
    return NULL;
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const int axis = stored_axis(node);
    tap_expr *x = tap_operand(b, 0);
    if (is_plain(node) && !tap_is_avoided(x, TAP_SUM_BY_MATRIX)) {
        return tap_emit_output(tap_wrapped(tap_running_sum(x, axis)), 0);
    }
    if (!tap_dtype_is_float(x->dtype) || x->shape.dims[axis] > TAP_LONGEST_SUM_BY_MATRIX) {
        return tap_emit_output(tap_wrapped(scanned(x, axis, tap_plus, 0)), 0);
    }
    tap_value *triangle = NULL;
    TAP_TRY(make_triangle(b, x->shape.dims[axis], &triangle));
    const tap_lanes lanes = tap_lanes_of(&x->shape, axis, axis + 1);
    tap_expr *sums = tap_matrix_product(tap_as_rows(x, lanes), tap_expr_of(b, triangle), true);
    return tap_emit_output(tap_from_rows(sums, lanes, x->shape), 0);
}

TAP_LOWER_AS(running_product)
TAP_LOWER_AS(running_log_sum)

#define ANY_FORM TAP_IN_EITHER_LAYOUT, .takes_any_rank = true

const tap_lowering tap_cumulative_lowerings[] = {
    {&tap_op_cum_sum, NULL, lower, refuses, ANY_FORM, .takes_any_type = true},
    {&tap_op_cum_prod, NULL, lower_running_product, refuses, ANY_FORM},
    {&tap_op_log_cum_sum_exp, NULL, lower_running_log_sum, ANY_FORM},
    {0},
};
