// ArgMax, ArgMin, Hardmax and TopK.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/lowering.h"
#include "base/numbers.h"
#include "ops/layers/normalization.h"
#include "ops/reduction/reduce.h"

// The position of the first extreme in each row.
static tap_expr *position_in_rows(const char *type, tap_expr *rows) {
    const int last = rows->shape.rank - 1;
    tap_expr op = {rows->builder,
                   TAP_INT32,
                   rows->shape,
                   .type = type,
                   .inputs = {rows},
                   .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, last),
                              TAP_QNN_SCALAR("keep_dims", TAP_BOOL, true)}};
    op.shape.dims[last] = 1;
    return tap_expr_keep(&op);
}

static tap_lanes lanes_along(const tap_node *node, const tap_expr *x, int64_t axis) {
    const int stored = tap_stored_axis(tap_input(node, 0), axis);
    return tap_lanes_of(&x->shape, stored, stored + 1);
}

static tap_status lower_arg(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_arg_params *params = b->node->params;
    tap_expr *x = tap_operand(b, 0);
    const tap_lanes lanes = lanes_along(b->node, x, params->axis);
    tap_expr *rows = tap_as_rows(x, lanes);
    if (!params->select_last_index) {
        return tap_emit_output(position_in_rows(self->type, rows), 0);
    }
    tap_expr *places = tap_counting(b, (int64_t)lanes.extent);
    const unsigned axis = tap_last_axis(rows);
    tap_expr *extreme =
        tap_reduced(self->op == &tap_op_arg_max ? "ReduceMax" : "ReduceMin", rows, axis);
    tap_expr *found =
        tap_chosen(tap_compared("ElementWiseEqual", rows, extreme), places, tap_number(places, 0));
    return tap_emit_output(tap_reduced("ReduceMax", found, axis), 0);
}

static tap_status lower_hardmax(tap_qnn_builder *b, const tap_lowering *self) {
    tap_expr *x = tap_operand(b, 0);
    const tap_lanes lanes = tap_norm_lanes(b->node);
    tap_expr *places = tap_counting(b, (int64_t)lanes.extent);
    tap_expr *found = position_in_rows(self->type, tap_as_rows(x, lanes));
    tap_expr *marks = tap_converted(tap_compared("ElementWiseEqual", found, places), x->dtype);
    return tap_emit_output(tap_from_rows(marks, lanes, x->shape), 0);
}

// The `k` largest of each row. Its second output is where HTP says that they are.
static tap_expr *top_of(tap_expr *rows, int64_t k) {
    tap_shape shape = rows->shape;
    shape.dims[shape.rank - 1] = k;
    tap_expr *top = tap_expr_keep(&(tap_expr){rows->builder, rows->dtype, shape, .type = "TopK",
                                              .inputs = {rows},
                                              .params = {TAP_QNN_SCALAR("k", TAP_UINT32, k)}});
    top->second = tap_expr_keep(&(tap_expr){rows->builder, TAP_INT32, shape, .first = top});
    return top;
}

// The `k` largest of each part of long rows.
static tap_expr *shortened(tap_expr *rows, int64_t k) {
    const int last = rows->shape.rank - 1;
    const int64_t length = rows->shape.dims[last];
    const int64_t parts = (length - 1) / TAP_LONGEST_INDEXED_AXIS + 1;
    tap_expr *best = top_of(tap_sliced(rows, last, 0, length / parts), k);
    for (int64_t i = 1; i < parts; i++) {
        const int64_t first = i * length / parts;
        best = tap_joined(
            best, top_of(tap_sliced(rows, last, first, (i + 1) * length / parts - first), k), last);
    }
    return best;
}

static tap_expr *count_along_rows(tap_expr *marks) {
    return tap_reduced("ReduceSum", tap_converted(marks, TAP_INT32), tap_last_axis(marks));
}

// Finds the index of each of the sorted `values` in its row. The nth of several equal values is at
// the nth element that equals it. That index is the number of positions with fewer than n equal
// elements up to them.
static tap_expr *find_in_order(tap_expr *rows, tap_expr *values) {
    enum { LONGEST_SUM = 4096 }; // HTP cannot finalize a much longer CumSum
    const int64_t length = rows->shape.dims[rows->shape.rank - 1];
    const int64_t k = values->shape.dims[values->shape.rank - 1];
    const int64_t count = (int64_t)tap_shape_count(&values->shape) / k;
    tap_expr *ranks = tap_counting(rows->builder, k);
    tap_expr *column = tap_viewed(values, (tap_shape){3, {count, k, 1}});
    tap_expr *row = tap_viewed(values, (tap_shape){3, {count, 1, k}});
    tap_expr *larger = count_along_rows(tap_compared("ElementWiseGreater", row, column));
    tap_expr *ties = tap_minus(tap_viewed(ranks, (tap_shape){3, {1, k, 1}}), larger);
    tap_expr *elements = tap_viewed(rows, (tap_shape){3, {count, 1, length}});
    tap_expr *places = NULL;
    for (int64_t first = 0; first < length; first += LONGEST_SUM) {
        tap_expr *part = tap_sliced(elements, 2, first, tap_min(LONGEST_SUM, length - first));
        tap_expr *matches = tap_compared("ElementWiseEqual", part, column);
        tap_expr *so_far = tap_running_sum(tap_converted(matches, TAP_INT32), 2);
        tap_expr *before = count_along_rows(tap_compared("ElementWiseLessEqual", so_far, ties));
        places = places ? tap_plus(places, before) : before;
        ties = tap_minus(ties, count_along_rows(matches));
    }
    return tap_viewed(places, values->shape);
}

static tap_status lower_top_k(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_top_k_params *params = b->node->params;
    const int64_t k = tap_int_at(tap_input(b->node, 1), 0);
    const double sign = params->largest ? 1 : -1;
    tap_expr *x = tap_operand(b, 0);
    const tap_lanes lanes = lanes_along(b->node, x, params->axis);
    tap_expr *rows = tap_scaled(tap_as_rows(x, lanes), sign);
    tap_expr *top = top_of(tap_qnn_avoids(b, TAP_SPLIT_LONG_TOP_K) ? shortened(rows, k) : rows, k);
    TAP_CHECK_ALLOC(!b->is_out_of_memory);
    tap_expr *places = tap_qnn_avoids(b, TAP_ORDER_TIES) ? find_in_order(rows, top) : top->second;
    const tap_shape result = tap_output(b->node, 0)->shape;
    TAP_TRY(tap_emit_output(tap_from_rows(tap_scaled(top, sign), lanes, result), 0));
    return tap_emit_output(tap_from_rows(places, lanes, result), 1);
}

const tap_lowering tap_search_lowerings[] = {
    {&tap_op_arg_max, "Argmax", lower_arg, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_arg_min, "Argmin", lower_arg, TAP_IN_EITHER_LAYOUT, .takes_any_rank = true},
    {&tap_op_hardmax, "Argmax", lower_hardmax, .takes_any_rank = true},
    {&tap_op_top_k, NULL, lower_top_k, .takes_any_rank = true, .gives_several = true},
    {0},
};
