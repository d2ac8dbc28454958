// The Gather and Scatter families.

#include "backends/qnn/compose/indices.h"
#include "backends/qnn/compose/moves.h"
#include "backends/qnn/lowering.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/places.h"

enum { DATA, INDICES, UPDATES };

static tap_status lower_gather(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_value *positions = NULL;
    TAP_TRY(tap_qnn_positions(b, &positions));
    tap_chain chain = tap_chain_from(b, b->node->inputs[DATA]);
    TAP_TRY(tap_chain_gather(&chain, tap_gather_axis(b->node), positions));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

static tap_status lower_gather_nd(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_qnn_rows rows;
    TAP_TRY(tap_qnn_rows_of(b, &rows));
    tap_chain chain = tap_chain_from(b, b->node->inputs[DATA]);
    chain.shape = rows.matrix;
    TAP_TRY(tap_chain_gather(&chain, 0, rows.numbers));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

static tap_status lower_gather_elements(tap_qnn_builder *b, const tap_lowering *self) {
    if (tap_qnn_avoids(b, TAP_GATHER_LONG_AXIS)) {
        return lower_gather_nd(b, self);
    }
    const int axis = tap_gather_axis(b->node);
    const tap_shape *picked = &tap_input(b->node, INDICES)->shape;
    tap_chain chain = tap_chain_from(b, b->node->inputs[DATA]);
    // Axes can be merged only once they are as long as those of the indices.
    for (int other = 0; other < picked->rank; other++) {
        if (other != axis) {
            TAP_TRY(tap_chain_slice(&chain, other, 0, 1, picked->dims[other]));
        }
    }
    const tap_axis_form form = tap_axis_form_of(picked, axis);
    tap_qnn_op op = {self->type, .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, form.axis)}};
    TAP_TRY(tap_qnn_positions(b, &op.inputs[INDICES]));
    TAP_TRY(tap_chain_operand(b, form.shape, &op.inputs[INDICES]));
    TAP_TRY(tap_chain_add_along(&chain, &op, axis, picked->dims[axis]));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

static const char *refuses_scatter(const tap_node *node) {
    const tap_index_params *params = node->params;
    if (params->reduction != TAP_SCATTER_REPLACE &&
        !tap_dtype_is_float(tap_input(node, DATA)->dtype)) {
        return "its reduction is lowered only for floats";
    }
    return params->reduction > TAP_SCATTER_MUL ? "HTP scatters only sums and products" : NULL;
}

static tap_status lower_scatter(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_index_params *params = b->node->params;
    tap_qnn_rows rows;
    TAP_TRY(tap_qnn_rows_of(b, &rows));
    const int64_t count = rows.numbers->tensor.shape.dims[0];
    // HTP numbers the reductions as we do.
    tap_qnn_op op = {self->type,
                     {NULL, rows.numbers, b->node->inputs[UPDATES]},
                     NULL,
                     {TAP_QNN_SCALAR("reduction", TAP_UINT32, params->reduction)}};
    TAP_TRY(tap_chain_operand(b, (tap_shape){2, {count, 1}}, &op.inputs[INDICES]));
    TAP_TRY(
        tap_chain_operand(b, (tap_shape){2, {count, rows.matrix.dims[1]}}, &op.inputs[UPDATES]));
    tap_chain chain = tap_chain_from(b, b->node->inputs[DATA]);
    chain.shape = rows.matrix;
    TAP_TRY(tap_chain_add(&chain, &op, rows.matrix));
    return tap_chain_end(&chain, b->node->outputs[0]);
}

const tap_lowering tap_indexing_lowerings[] = {
    {&tap_op_gather, NULL, lower_gather, TAP_MOVES_ANYTHING},
    {&tap_op_gather_elements, "GatherElements", lower_gather_elements, TAP_MOVES_ANYTHING},
    {&tap_op_gather_nd, NULL, lower_gather_nd, TAP_MOVES_ANYTHING},
    {&tap_op_scatter_elements, "ScatterNd", lower_scatter, refuses_scatter, TAP_MOVES_ANYTHING},
    {&tap_op_scatter_nd, "ScatterNd", lower_scatter, refuses_scatter, TAP_MOVES_ANYTHING},
    {0},
};
