// The Gather and Scatter families.

#include "backends/qnn/builder/indices.h"
#include "backends/qnn/builder/moves.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/places.h"

enum { DATA, INDICES, UPDATES };

static tap_status lower_gather(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_expr *positions = NULL;
    TAP_TRY(tap_qnn_positions(b, &positions));
    return tap_emit_output(tap_gathered(tap_operand(b, DATA), positions, tap_gather_axis(b->node)),
                           0);
}

static tap_status lower_gather_nd(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    tap_qnn_rows rows;
    TAP_TRY(tap_qnn_rows_of(b, &rows));
    return tap_emit_output(
        tap_gathered(tap_viewed(tap_operand(b, DATA), rows.matrix), rows.numbers, 0), 0);
}

static tap_status lower_gather_elements(tap_qnn_builder *b, const tap_lowering *self) {
    if (tap_qnn_avoids(b, TAP_GATHER_LONG_AXIS)) {
        return lower_gather_nd(b, self);
    }
    const int axis = tap_gather_axis(b->node);
    const tap_shape *picked = &tap_input(b->node, INDICES)->shape;
    tap_expr *x = tap_operand(b, DATA);
    // Axes can be merged only once they are as long as those of the indices.
    for (int other = 0; other < picked->rank; other++) {
        x = other == axis ? x : tap_sliced(x, other, 0, picked->dims[other]);
    }
    const tap_axis_form form = tap_axis_form_of(picked, axis);
    tap_expr *positions = NULL;
    TAP_TRY(tap_qnn_positions(b, &positions));
    const tap_expr op = {.type = self->type,
                         .inputs = {NULL, tap_viewed(positions, form.shape)},
                         .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, form.axis)}};
    return tap_emit_output(tap_applied_along(op, x, axis, picked->dims[axis]), 0);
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
    (void)self;
    const tap_index_params *params = b->node->params;
    tap_qnn_rows rows;
    TAP_TRY(tap_qnn_rows_of(b, &rows));
    return tap_emit_output(tap_scattered(tap_viewed(tap_operand(b, DATA), rows.matrix),
                                         rows.numbers, tap_operand(b, UPDATES), params->reduction),
                           0);
}

const tap_lowering tap_indexing_lowerings[] = {
    {&tap_op_gather, NULL, lower_gather, TAP_MOVES_ANYTHING},
    {&tap_op_gather_elements, "GatherElements", lower_gather_elements, TAP_MOVES_ANYTHING},
    {&tap_op_gather_nd, NULL, lower_gather_nd, TAP_MOVES_ANYTHING},
    {&tap_op_scatter_elements, NULL, lower_scatter, refuses_scatter, TAP_MOVES_ANYTHING},
    {&tap_op_scatter_nd, NULL, lower_scatter, refuses_scatter, TAP_MOVES_ANYTHING},
    {0},
};
