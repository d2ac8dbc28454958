// Trilu and OneHot, which choose between two values by position.

#include "backends/qnn/compose/moves.h"
#include "backends/qnn/lowering.h"
#include "ops/shaping/movement.h"

static tap_status compare(tap_qnn_builder *b, const char *type, tap_value *left, tap_value *right,
                          tap_shape shape, tap_value **result) {
    TAP_TRY(tap_qnn_temporary(b, "mask", TAP_BOOL, &shape, result));
    return tap_qnn_add(b, &(tap_qnn_op){type, {left, right}, *result});
}

static tap_status triangle_mask(tap_qnn_builder *b, tap_shape matrix, tap_value **mask) {
    const tap_trilu_params *params = b->node->params;
    tap_value *k = tap_input_value(b->node, 1);
    const bool is_known = !k || tap_is_constant(k);
    const int64_t known = k && is_known ? tap_int_at(&k->tensor, 0) : 0;
    const int64_t columns = matrix.dims[2];
    TAP_TRY(tap_qnn_filled(b, "diagonals", is_known ? TAP_BOOL : TAP_INT32, &matrix, 0, mask));
    for (int64_t i = 0; i < matrix.dims[1] * columns; i++) {
        const int64_t diagonal = i % columns - i / columns;
        const bool is_kept = params->upper ? diagonal >= known : diagonal <= known;
        tap_set_int(&(*mask)->tensor, (size_t)i, is_known ? is_kept : diagonal);
    }
    if (is_known) {
        return NULL;
    }
    TAP_TRY(tap_chain_operand(b, (tap_shape){1, {1}}, &k));
    const char *type = params->upper ? "ElementWiseGreaterEqual" : "ElementWiseLessEqual";
    return compare(b, type, *mask, k, matrix, mask);
}

static tap_status lower_trilu(tap_qnn_builder *b, const tap_lowering *self) {
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    chain.shape = tap_shape_around(&chain.shape, chain.shape.rank - 2);
    tap_shape matrix = chain.shape;
    matrix.dims[0] = 1;
    tap_qnn_op op = {self->type};
    TAP_TRY(triangle_mask(b, matrix, &op.inputs[0]));
    TAP_TRY(tap_qnn_filled(b, "zero", chain.dtype, &(tap_shape){0}, 0, &op.inputs[2]));
    TAP_TRY(tap_chain_add(&chain, &op, chain.shape));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

static const char *refuses_one_hot(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 0)->dtype) ? "FP16 could change its float indices"
                                                         : NULL;
}

// Where the index is `first` plus the position along the middle axis of `shape`.
static tap_status match_indices(tap_qnn_builder *b, tap_shape shape, int64_t first,
                                tap_value **mask) {
    tap_value *indices = b->node->inputs[0];
    tap_value *positions = NULL;
    const int64_t depth = shape.dims[1];
    TAP_TRY(tap_chain_operand(b, (tap_shape){3, {shape.dims[0], 1, shape.dims[2]}}, &indices));
    TAP_TRY(
        tap_qnn_filled(b, "positions", TAP_INT32, &(tap_shape){3, {1, depth, 1}}, 0, &positions));
    for (int64_t i = 0; i < depth; i++) {
        tap_set_int(&positions->tensor, (size_t)i, first + i);
    }
    return compare(b, "ElementWiseEqual", indices, positions, shape, mask);
}

// HTP's own op takes neither negative indices nor values that are known only at run time.
static tap_status lower_one_hot(tap_qnn_builder *b, const tap_lowering *self) {
    enum { VALUES = 2 };
    const tap_shape shape =
        tap_shape_around(&tap_output(b->node, 0)->shape, tap_one_hot_axis(b->node));
    tap_value *from_start = NULL;
    tap_value *from_end = NULL;
    tap_qnn_op op = {self->type};
    TAP_TRY(match_indices(b, shape, 0, &from_start));
    TAP_TRY(match_indices(b, shape, -shape.dims[1], &from_end));
    TAP_TRY(compare(b, "ElementWiseOr", from_start, from_end, shape, &op.inputs[0]));
    tap_chain off = tap_chain_from(b, b->node->inputs[VALUES]);
    off.shape = (tap_shape){1, {2}};
    tap_chain on = off;
    TAP_TRY(tap_chain_slice(&off, 0, 0, 1, 1));
    TAP_TRY(tap_chain_slice(&on, 0, 1, 1, 1));
    TAP_TRY(tap_chain_result(&off, &op.inputs[2]));
    TAP_TRY(tap_chain_add(&on, &op, shape));
    return tap_chain_end(&on, b->node->outputs[0]);
}

const tap_lowering tap_masking_lowerings[] = {
    {&tap_op_trilu, "ElementWiseSelect", lower_trilu, TAP_MOVES_ANYTHING},
    {&tap_op_one_hot, "ElementWiseSelect", lower_one_hot, refuses_one_hot, TAP_MOVES_ANYTHING},
    {0},
};
