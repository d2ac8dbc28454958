// ArgMax, ArgMin, Hardmax and TopK.

#include "backends/qnn/compose/along.h"
#include "backends/qnn/lowering.h"
#include "ops/layers/normalization.h"
#include "ops/reduction/reduce.h"

// The position of the first extreme in each row.
static tap_term *position_in_rows(const char *type, tap_term *rows) {
    const int last = rows->shape.rank - 1;
    tap_term op = {rows->builder,
                   TAP_INT32,
                   rows->shape,
                   .type = type,
                   .inputs = {rows},
                   .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, last),
                              TAP_QNN_SCALAR("keep_dims", TAP_BOOL, true)}};
    op.shape.dims[last] = 1;
    return tap_term_keep(&op);
}

static tap_lanes lanes_along(const tap_node *node, const tap_term *x, int64_t axis) {
    const int stored = tap_stored_axis(tap_input(node, 0), axis);
    return tap_lanes_of(&x->shape, stored, stored + 1);
}

static tap_status lower_arg(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_arg_params *params = b->node->params;
    tap_term *x = tap_operand(b, 0);
    const tap_lanes lanes = lanes_along(b->node, x, params->axis);
    tap_term *rows = tap_as_rows(x, lanes);
    if (!params->select_last_index) {
        return tap_emit_term(position_in_rows(self->type, rows), 0);
    }
    tap_term *places = NULL;
    TAP_TRY(tap_counting(b, TAP_INT32, (int64_t)lanes.extent, &places));
    const unsigned axis = tap_last_axis(rows);
    tap_term *extreme =
        tap_reduced(self->op == &tap_op_arg_max ? "ReduceMax" : "ReduceMin", rows, axis);
    tap_term *found =
        tap_chosen(tap_compared("ElementWiseEqual", rows, extreme), places, tap_number(places, 0));
    return tap_emit_term(tap_reduced("ReduceMax", found, axis), 0);
}

static tap_status lower_hardmax(tap_qnn_builder *b, const tap_lowering *self) {
    tap_term *x = tap_operand(b, 0);
    const tap_lanes lanes = tap_norm_lanes(b->node);
    tap_term *places = NULL;
    TAP_TRY(tap_counting(b, TAP_INT32, (int64_t)lanes.extent, &places));
    tap_term *found = position_in_rows(self->type, tap_as_rows(x, lanes));
    tap_term *marks = tap_converted(tap_compared("ElementWiseEqual", found, places), x->dtype);
    return tap_emit_term(tap_from_rows(marks, lanes, x->shape), 0);
}

static tap_status lower_top_k(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_top_k_params *params = b->node->params;
    const int64_t k = tap_int_at(tap_input(b->node, 1), 0);
    const double sign = params->largest ? 1 : -1;
    tap_term *x = tap_operand(b, 0);
    const tap_lanes lanes = lanes_along(b->node, x, params->axis);
    tap_term *rows = tap_scaled(tap_as_rows(x, lanes), sign);
    tap_shape shape = rows->shape;
    shape.dims[shape.rank - 1] = k;
    tap_value *input = NULL;
    tap_value *top[2] = {0};
    TAP_TRY(tap_term_value(rows, &input));
    TAP_TRY(tap_qnn_temporary(b, "values", x->dtype, &shape, &top[0]));
    TAP_TRY(tap_qnn_temporary(b, "indices", TAP_INT32, &shape, &top[1]));
    const tap_qnn_op op = {self->type, .params = {TAP_QNN_SCALAR("k", TAP_UINT32, k)}};
    TAP_TRY(tap_qnn_add_wide(b, &op, (tap_values){&input, 1}, (tap_values){top, 2}));
    const tap_shape result = tap_output(b->node, 0)->shape;
    TAP_TRY(
        tap_emit_term(tap_from_rows(tap_scaled(tap_term_of(b, top[0]), sign), lanes, result), 0));
    return tap_emit_term(tap_from_rows(tap_term_of(b, top[1]), lanes, result), 1);
}

const tap_lowering tap_search_lowerings[] = {
    {&tap_op_arg_max, "Argmax", lower_arg, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_arg_min, "Argmin", lower_arg, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_hardmax, "Argmax", lower_hardmax, .takes_any_rank = true},
    {&tap_op_top_k, "TopK", lower_top_k, .takes_any_rank = true, .gives_several = true},
    {0},
};
