// Ops that reshape, reorder or repeat.

#include "ops/shaping/movement.h"
#include "backends/qnn/compose/moves.h"
#include "backends/qnn/lowering.h"

static tap_status lower_view(tap_qnn_builder *b, const tap_lowering *self) {
    return tap_qnn_add(b, &(tap_qnn_op){self->type, {b->node->inputs[0]}, b->node->outputs[0]});
}

static tap_status lower_transpose(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    int order[TAP_MAX_RANK] = {0};
    tap_transpose_order(b->node, order);
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    TAP_TRY(tap_chain_transpose(&chain, order));
    return tap_chain_end(&chain, b->node->outputs[0]);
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
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    chain.shape = tap_shape_pad(&chain.shape, y->shape.rank);
    TAP_TRY(tap_chain_transpose(&chain, order));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

// Expand is a Tile of axes of size 1.
static tap_status lower_tile(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_tensor *y = tap_output(b->node, 0);
    const tap_shape target = tap_shape_stored(&y->shape, y->storage.layout);
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    chain.shape = tap_shape_pad(&chain.shape, target.rank);
    for (int axis = target.rank - 1; axis >= 0; axis--) {
        const int64_t size = target.dims[axis];
        const bool is_single = chain.shape.dims[axis] == 1 && size > 1 &&
                               tap_shape_span(&chain.shape, axis, target.rank) == 1;
        TAP_TRY(is_single && tap_qnn_avoids(b, TAP_GATHER_REPEATS)
                    ? tap_chain_extend(&chain, axis, TAP_PAD_WITH_EDGE, 0, size)
                    : tap_chain_tile(&chain, axis, size / chain.shape.dims[axis]));
    }
    return tap_chain_end(&chain, b->node->outputs[0]);
}

static tap_status lower_blocks(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_depth_to_space_params *params = b->node->params;
    const double size = (double)params->blocksize;
    const tap_qnn_op op = {
        self->type,
        .params = {{"block_size", TAP_UINT32, {1, {2}}, {size, size}},
                   TAP_QNN_SCALAR("mode", TAP_UINT32, params->mode == TAP_CHANNEL_FIRST)}};
    tap_chain chain = tap_chain_from(b, b->node->inputs[0]);
    TAP_TRY(tap_chain_add(&chain, &op, tap_qnn_held_shape(tap_output(b->node, 0))));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

const tap_lowering tap_movement_lowerings[] = {
    {&tap_op_identity, "Reshape", lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_reshape, "Reshape", lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_flatten, "Reshape", lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_squeeze, "Reshape", lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_unsqueeze, "Reshape", lower_view, TAP_MOVES_ANYTHING},
    {&tap_op_convert, NULL, lower_convert, TAP_MOVES_ANYTHING},
    {&tap_op_transpose, NULL, lower_transpose, TAP_MOVES_ANYTHING},
    {&tap_op_tile, NULL, lower_tile, TAP_MOVES_ANYTHING, TAP_IN_EITHER_LAYOUT},
    {&tap_op_expand, NULL, lower_tile, TAP_MOVES_ANYTHING},
    {&tap_op_depth_to_space, "DepthToSpace", lower_blocks, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST},
    {&tap_op_space_to_depth, "SpaceToDepth", lower_blocks, TAP_MOVES_ANYTHING, TAP_CHANNELS_LAST},
    {0},
};
