// ArgMax, ArgMin, Hardmax and TopK.

#include "backends/qnn/compose/along.h"
#include "backends/qnn/lowering.h"
#include "base/numbers.h"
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

// The `k` largest of each row, and where HTP says that they are.
static tap_status add_top(tap_qnn_builder *b, tap_term *rows, int64_t k, tap_term *top[2]) {
    TAP_CHECK_ALLOC(rows);
    tap_shape shape = rows->shape;
    shape.dims[shape.rank - 1] = k;
    tap_value *input = NULL;
    tap_value *outputs[2] = {0};
    TAP_TRY(tap_term_value(rows, &input));
    TAP_TRY(tap_qnn_temporary(b, "values", rows->dtype, &shape, &outputs[0]));
    TAP_TRY(tap_qnn_temporary(b, "indices", TAP_INT32, &shape, &outputs[1]));
    const tap_qnn_op op = {"TopK", .params = {TAP_QNN_SCALAR("k", TAP_UINT32, k)}};
    TAP_TRY(tap_qnn_add_wide(b, &op, (tap_values){&input, 1}, (tap_values){outputs, 2}));
    top[0] = tap_term_of(b, outputs[0]);
    top[1] = tap_term_of(b, outputs[1]);
    return NULL;
}

// Replaces long rows by the `k` largest of each of their parts.
static tap_status shorten(tap_qnn_builder *b, int64_t k, tap_term **rows) {
    const int last = (*rows)->shape.rank - 1;
    const int64_t length = (*rows)->shape.dims[last];
    const int64_t parts = (length - 1) / TAP_LONGEST_INDEXED_AXIS + 1;
    tap_term *best = NULL;
    for (int64_t i = 0; i < parts; i++) {
        const int64_t first = i * length / parts;
        tap_term *top[2] = {0};
        TAP_TRY(add_top(b, tap_part(*rows, last, first, (i + 1) * length / parts - first), k, top));
        best = best ? tap_joined(best, top[0], last) : top[0];
    }
    *rows = best;
    return NULL;
}

static tap_term *count_along_rows(tap_term *marks) {
    return tap_reduced("ReduceSum", tap_converted(marks, TAP_INT32), tap_last_axis(marks));
}

// Where each of the sorted `values` is in its row. The nth of some equal values is at the nth
// element that equals them, and so as far along as there are places with fewer than n behind them.
static tap_status find_in_order(tap_qnn_builder *b, tap_term *rows, tap_term *values,
                                tap_term **places) {
    enum { LONGEST_SUM = 4096 }; // HTP cannot finalize a much longer CumSum
    const int64_t length = rows->shape.dims[rows->shape.rank - 1];
    const int64_t k = values->shape.dims[values->shape.rank - 1];
    const int64_t count = (int64_t)tap_shape_count(&values->shape) / k;
    tap_term *ranks = NULL;
    TAP_TRY(tap_counting(b, TAP_INT32, k, &ranks));
    tap_term *column = tap_viewed(values, (tap_shape){3, {count, k, 1}});
    tap_term *row = tap_viewed(values, (tap_shape){3, {count, 1, k}});
    tap_term *larger = count_along_rows(tap_compared("ElementWiseGreater", row, column));
    tap_term *ties = tap_minus(tap_viewed(ranks, (tap_shape){3, {1, k, 1}}), larger);
    tap_term *elements = tap_viewed(rows, (tap_shape){3, {count, 1, length}});
    *places = NULL;
    for (int64_t first = 0; first < length; first += LONGEST_SUM) {
        tap_term *part = tap_part(elements, 2, first, tap_min(LONGEST_SUM, length - first));
        tap_term *matches = tap_compared("ElementWiseEqual", part, column);
        tap_term *so_far = tap_running_sum(tap_converted(matches, TAP_INT32), 2);
        tap_term *before = count_along_rows(tap_compared("ElementWiseLessEqual", so_far, ties));
        *places = *places ? tap_plus(*places, before) : before;
        ties = tap_minus(ties, count_along_rows(matches));
    }
    *places = tap_viewed(*places, values->shape);
    return NULL;
}

static tap_status lower_top_k(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_top_k_params *params = b->node->params;
    const int64_t k = tap_int_at(tap_input(b->node, 1), 0);
    const double sign = params->largest ? 1 : -1;
    tap_term *x = tap_operand(b, 0);
    const tap_lanes lanes = lanes_along(b->node, x, params->axis);
    tap_term *rows = tap_scaled(tap_as_rows(x, lanes), sign);
    tap_term *candidates = rows;
    tap_term *top[2] = {0};
    TAP_TRY(tap_qnn_avoids(b, TAP_SPLIT_LONG_TOP_K) ? shorten(b, k, &candidates) : NULL);
    TAP_TRY(add_top(b, candidates, k, top));
    TAP_TRY(tap_qnn_avoids(b, TAP_ORDER_TIES) ? find_in_order(b, rows, top[0], &top[1]) : NULL);
    const tap_shape result = tap_output(b->node, 0)->shape;
    TAP_TRY(tap_emit_term(tap_from_rows(tap_scaled(top[0], sign), lanes, result), 0));
    return tap_emit_term(tap_from_rows(top[1], lanes, result), 1);
}

const tap_lowering tap_search_lowerings[] = {
    {&tap_op_arg_max, "Argmax", lower_arg, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_arg_min, "Argmin", lower_arg, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_hardmax, "Argmax", lower_hardmax, .takes_any_rank = true},
    {&tap_op_top_k, NULL, lower_top_k, .takes_any_rank = true, .gives_several = true},
    {0},
};
