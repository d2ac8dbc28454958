// Ops that reshape, reorder or repeat.

#include "ops/shaping/movement.h"
#include "backends/qnn/builder/moves.h"
#include "backends/qnn/lower/lowering.h"

static tap_expr *view(tap_expr *x) {
    return tap_before_reshape(x);
}

static tap_expr *transpose(tap_expr *x) {
    int order[TAP_MAX_RANK] = {0};
    tap_transpose_order(x->builder->node, order);
    return tap_transposed(x, order);
}

static tap_status lower_convert(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    if (tap_is_constant(b->node->inputs[0])) {
        return tap_node_fold(b->node, TAP_VALUE_FOLDED, &b->scratch, &b->node_scratch);
    }
    const tap_tensor *x = tap_input(b->node, 0);
    const tap_tensor *y = tap_output(b->node, 0);
    const int added = y->shape.rank - x->shape.rank;
    int order[TAP_MAX_RANK] = {0};
    for (int axis = 0; axis < y->shape.rank; axis++) {
        const int source = axis < added ? axis : added + tap_stored_axis(x, axis - added);
        order[tap_stored_axis(y, axis)] = source;
    }
    tap_expr *given = tap_operand(b, 0);
    return tap_emit_output(
        tap_transposed(tap_viewed(given, tap_shape_pad(&given->shape, y->shape.rank)), order), 0);
}

// Expand is a Tile of axes of size 1.
static tap_expr *tile(tap_expr *x) {
    const tap_tensor *y = tap_output(x->builder->node, 0);
    const tap_shape target = tap_shape_stored(&y->shape, y->storage.layout);
    x = tap_viewed(x, tap_shape_pad(&x->shape, target.rank));
    for (int axis = target.rank - 1; axis >= 0; axis--) {
        const int64_t size = target.dims[axis];
        const bool is_single = size > 1 && tap_shape_span(&x->shape, axis, target.rank) == 1;
        x = is_single && tap_is_avoided(x, TAP_GATHER_REPEATS)
                ? tap_extended(x, axis, TAP_PAD_WITH_EDGE, 0, size)
                : tap_tiled(x, axis, size / x->shape.dims[axis]);
    }
    return x;
}

static tap_status lower_blocks(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_depth_to_space_params *params = b->node->params;
    const double size = (double)params->blocksize;
    tap_expr *x = tap_operand(b, 0);
    x = tap_movable(x, x->shape);
    const tap_expr op = {
        b,
        x->dtype,
        tap_qnn_held_shape(tap_output(b->node, 0)),
        .type = self->type,
        .inputs = {x},
        .params = {{"block_size", TAP_UINT32, {1, {2}}, {size, size}},
                   TAP_QNN_SCALAR("mode", TAP_UINT32, params->mode == TAP_CHANNEL_FIRST)}};
    return tap_emit_output(tap_expr_keep(&op), 0);
}

TAP_LOWER_AS(view)
TAP_LOWER_AS(transpose)
TAP_LOWER_AS(tile)

const tap_lowering tap_movement_lowerings[] = {
    {&tap_op_identity, NULL, lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_reshape, NULL, lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_flatten, NULL, lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_squeeze, NULL, lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_unsqueeze, NULL, lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_convert, NULL, lower_convert, TAP_MOVES_ANYTHING},
    {&tap_op_transpose, NULL, lower_transpose, TAP_MOVES_ANYTHING},
    {&tap_op_tile, NULL, lower_tile, TAP_MOVES_ANYTHING, TAP_IN_EITHER_LAYOUT},
    {&tap_op_expand, NULL, lower_tile, TAP_MOVES_ANYTHING},
    {&tap_op_depth_to_space, "DepthToSpace", lower_blocks, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST},
    {&tap_op_space_to_depth, "SpaceToDepth", lower_blocks, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST},
    {0},
};
