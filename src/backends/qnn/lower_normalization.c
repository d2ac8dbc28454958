// Softmax, LayerNormalization and the reductions.

#include "backends/qnn/lowering.h"
#include "ops/layers/normalization.h"
#include "ops/reduction/reduce.h"

// HTP works along the last axis only, of at most four.
static tap_shape as_rows(const tap_node *node) {
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const tap_lanes lanes = tap_norm_lanes(node);
    if (shape->rank >= 2 && shape->rank <= 4 &&
        (size_t)shape->dims[shape->rank - 1] == lanes.extent) {
        return *shape;
    }
    return (tap_shape){2, {(int64_t)lanes.outer, (int64_t)lanes.extent}};
}

static const char *refuses_inner_axis(const tap_node *node) {
    return tap_norm_lanes(node).inner == 1 ? NULL : "it works along an axis that is not the last";
}

static tap_status lower_softmax(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_shape shape = as_rows(b->node);
    tap_qnn_op op = {self->type,
                     {b->node->inputs[0]},
                     b->node->outputs[0],
                     {TAP_QNN_SCALAR("axis", TAP_UINT32, shape.rank - 1)}};
    TAP_TRY(tap_qnn_reshape(b, "rows", &shape, &op.inputs[0]));
    return tap_qnn_add_as(b, &op, &shape);
}

static const char *refuses_layer_norm(const tap_node *node) {
    if (!tap_is_norm_row(node, 1) || !tap_is_norm_row(node, 2)) {
        return "its scale or bias is not one row";
    }
    return refuses_inner_axis(node);
}

static tap_status lower_layer_norm(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const tap_norm_params *params = node->params;
    const tap_shape shape = as_rows(node);
    const tap_shape row = {1, {shape.dims[shape.rank - 1]}};
    tap_qnn_op op = {self->type,
                     {node->inputs[0]},
                     node->outputs[0],
                     {TAP_QNN_SCALAR("epsilon", TAP_FLOAT32, params->epsilon),
                      {"axes", TAP_UINT32, {1, {1}}, {shape.rank - 1}}}};
    TAP_TRY(tap_qnn_reshape(b, "rows", &shape, &op.inputs[0]));
    for (size_t i = 1; i <= 2; i++) {
        const char *role = i == 1 ? "scale" : "bias";
        op.inputs[i] = tap_input_value(node, i);
        TAP_TRY(op.inputs[i] ? tap_qnn_reshape(b, role, &row, &op.inputs[i])
                             : tap_qnn_filled(b, role, TAP_FLOAT32, &row, i == 1, &op.inputs[i]));
    }
    return tap_qnn_add_as(b, &op, &shape);
}

static tap_status lower_reduce(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    unsigned axes = 0;
    TAP_TRY(tap_reduce_axes(node, &axes));
    tap_qnn_op op = {axes ? self->type : "Reshape", {node->inputs[0]}, node->outputs[0]};
    if (!axes) {
        return tap_qnn_add(b, &op);
    }
    op.params[0] = (tap_qnn_param){"axes", TAP_UINT32, {.rank = 1}};
    op.params[1] = (tap_qnn_param)TAP_QNN_SCALAR("keep_dims", TAP_BOOL, true);
    tap_shape shape = tap_input(node, 0)->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (axes >> axis & 1) {
            op.params[0].values[op.params[0].shape.dims[0]++] = axis;
            shape.dims[axis] = 1;
        }
    }
    return tap_qnn_add_as(b, &op, &shape);
}

const tap_lowering tap_normalization_lowerings[] = {
    {&tap_op_softmax, "Softmax", lower_softmax, refuses_inner_axis},
    {&tap_op_layer_norm, "LayerNorm", lower_layer_norm, refuses_layer_norm},
    {&tap_op_reduce_sum, "ReduceSum", lower_reduce},
    {&tap_op_reduce_max, "ReduceMax", lower_reduce},
    {&tap_op_reduce_min, "ReduceMin", lower_reduce},
    {&tap_op_reduce_mean, "ReduceMean", lower_reduce},
    {0},
};
