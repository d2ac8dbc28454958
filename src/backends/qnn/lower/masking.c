// Trilu and OneHot, which choose between two values by position.

#include "backends/qnn/builder/along.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/shaping/movement.h"

// Whether each element of a matrix is kept, in a shape [1, rows, columns].
static tap_expr *triangle_mask(tap_qnn_builder *b, tap_shape matrix) {
    const tap_trilu_params *params = b->node->params;
    const tap_value *k = tap_input_value(b->node, 1);
    const bool is_known = !k || tap_is_constant(k);
    const int64_t known = k && is_known ? tap_int_at(&k->tensor, 0) : 0;
    // Each diagonal has one entry, and each row starts one entry before the row above it.
    const int64_t lowest = 1 - matrix.dims[1];
    const size_t count = (size_t)(matrix.dims[2] - lowest);
    tap_tensor diagonals =
        tap_tensor_plain(is_known ? TAP_BOOL : TAP_INT32, &(tap_shape){1, {(int64_t)count}});
    diagonals.data = tap_arena_data(&b->node_scratch, tap_tensor_bytes(&diagonals));
    for (size_t i = 0; diagonals.data && i < count; i++) {
        const int64_t diagonal = lowest + (int64_t)i;
        const bool is_kept = params->upper ? diagonal >= known : diagonal <= known;
        tap_set_int(&diagonals, i, is_known ? is_kept : diagonal);
    }
    tap_expr *table = tap_table(b, "diagonals", matrix,
                                (tap_view){diagonals.dtype, diagonals.data, -lowest, {0, -1, 1}});
    if (is_known) {
        return table;
    }
    const char *type = params->upper ? "ElementWiseGreaterEqual" : "ElementWiseLessEqual";
    return tap_compared(type, table, tap_viewed(tap_operand(b, 1), (tap_shape){1, {1}}));
}

static tap_expr *trilu(tap_expr *x) {
    x = tap_movable(x, tap_shape_around(&x->shape, x->shape.rank - 2));
    const tap_shape matrix = {3, {1, x->shape.dims[1], x->shape.dims[2]}};
    return tap_chosen(triangle_mask(x->builder, matrix), x, tap_number(x, 0));
}

static const char *refuses_one_hot(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 0)->dtype) ? "FP16 could change its float indices"
                                                         : NULL;
}

// HTP's own op takes neither negative indices nor values that are known only at run time.
static tap_expr *one_hot(tap_expr *indices) {
    enum { VALUES = 2 };
    tap_qnn_builder *b = indices->builder;
    const tap_shape shape =
        tap_shape_around(&tap_output(b->node, 0)->shape, tap_one_hot_axis(b->node));
    const int64_t depth = shape.dims[1];
    indices = tap_movable(indices, (tap_shape){3, {shape.dims[0], 1, shape.dims[2]}});
    tap_expr *positions = tap_viewed(tap_counting(b, depth), (tap_shape){3, {1, depth, 1}});
    tap_expr *from_start = tap_compared("ElementWiseEqual", indices, positions);
    tap_expr *from_end =
        tap_compared("ElementWiseEqual", indices, tap_shifted(positions, (double)-depth));
    tap_expr *values = tap_movable(tap_operand(b, VALUES), (tap_shape){1, {2}});
    return tap_chosen(tap_binary("ElementWiseOr", from_start, from_end),
                      tap_sliced(values, 0, 1, 1), tap_sliced(values, 0, 0, 1));
}

TAP_LOWER_AS(trilu)
TAP_LOWER_AS(one_hot)

const tap_lowering tap_masking_lowerings[] = {
    {&tap_op_trilu, NULL, lower_trilu, TAP_MOVES_ANYTHING},
    {&tap_op_one_hot, NULL, lower_one_hot, refuses_one_hot, TAP_MOVES_ANYTHING},
    {0},
};
