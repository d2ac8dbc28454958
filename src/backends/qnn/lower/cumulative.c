// CumSum.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/reduction/reduce.h"

// HTP's own op has neither of these forms.
static bool is_plain(const tap_node *node) {
    const tap_cumulative_params *params = node->params;
    return !params->exclusive && !params->reverse;
}

static const char *refuses(const tap_node *node) {
    const int64_t length = tap_cum_sum_length(node);
    if (!length) {
        return "its axis is not a valid constant";
    }
    const bool fits_matrix =
        tap_dtype_is_float(tap_input(node, 0)->dtype) && length <= TAP_LONGEST_SUM_BY_MATRIX;
    return is_plain(node) || fits_matrix ? NULL
                                         : "it is exclusive or reversed, and long or of integers";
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
    const int axis = tap_stored_axis(tap_input(node, 0), tap_int_at(tap_input(node, 1), 0));
    tap_expr *x = tap_operand(b, 0);
    if (is_plain(node) && !tap_is_avoided(x, TAP_SUM_BY_MATRIX)) {
        return tap_emit_output(tap_wrapped(tap_running_sum(x, axis)), 0);
    }
    tap_value *triangle = NULL;
    TAP_TRY(make_triangle(b, x->shape.dims[axis], &triangle));
    const tap_lanes lanes = tap_lanes_of(&x->shape, axis, axis + 1);
    tap_expr *sums = tap_matrix_product(tap_as_rows(x, lanes), tap_expr_of(b, triangle), true);
    return tap_emit_output(tap_from_rows(sums, lanes, x->shape), 0);
}

const tap_lowering tap_cumulative_lowerings[] = {
    {&tap_op_cum_sum, NULL, lower, refuses, TAP_IN_EITHER_LAYOUT, .takes_any_type = true,
     .takes_any_rank = true},
    {0},
};
