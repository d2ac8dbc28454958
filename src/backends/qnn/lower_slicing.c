// Ops that cut, join or pad.

#include "backends/qnn/lowering.h"
#include "ops/shaping/movement.h"

static tap_status add_slice(tap_qnn_builder *b, const tap_slice *slice, tap_value *y) {
    const int rank = slice->shape.rank;
    tap_qnn_op op = {
        "StridedSlice", {b->node->inputs[0]}, y, {{"ranges", TAP_INT32, {2, {rank, 3}}}}};
    double *range = op.params[0].values;
    for (int axis = 0; axis < rank; axis++) {
        const int64_t last =
            slice->starts[axis] + (slice->shape.dims[axis] - 1) * slice->steps[axis];
        *range++ = (double)slice->starts[axis];
        *range++ = (double)(last + 1);
        *range++ = (double)(slice->shape.dims[axis] > 1 ? slice->steps[axis] : 1);
    }
    return tap_qnn_add(b, &op);
}

static const char *refuses_slice(const tap_node *node) {
    const tap_slice slice = tap_slice_of(node);
    for (int axis = 0; axis < slice.shape.rank; axis++) {
        if (slice.steps[axis] < 0) {
            return "it steps backwards";
        }
    }
    return slice.shape.rank ? NULL : "its input is a scalar";
}

static tap_status lower_slice(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_slice slice = tap_slice_of(b->node);
    return add_slice(b, &slice, b->node->outputs[0]);
}

static tap_status lower_split(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const int axis = tap_joint_axis(b->node);
    tap_slice slice = tap_whole_slice(&tap_input(b->node, 0)->shape);
    for (size_t i = 0; i < b->node->output_count; i++) {
        slice.shape = tap_output(b->node, i)->shape;
        TAP_TRY(add_slice(b, &slice, b->node->outputs[i]));
        slice.starts[axis] += slice.shape.dims[axis];
    }
    return NULL;
}

static tap_status lower_concat(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const tap_qnn_op op = {self->type,
                           .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, tap_joint_axis(node))}};
    return tap_qnn_add_wide(b, &op, (tap_values){node->inputs, node->input_count},
                            (tap_values){node->outputs, 1});
}

static const char *refuses_pad(const tap_node *node) {
    const tap_padding padding = tap_padding_of(node);
    const tap_value *filler = tap_input_value(node, 2);
    if (padding.mode != TAP_PAD_WITH_CONSTANT ||
        (filler && (!tap_is_constant(filler) || tap_real_at(&filler->tensor, 0) != 0))) {
        return "only padding with zeros is lowered";
    }
    if (!tap_shape_equal(&padding.kept, &tap_input(node, 0)->shape)) {
        return "it has negative pads";
    }
    return padding.shape.rank ? NULL : "its input is a scalar";
}

static tap_status lower_pad(tap_qnn_builder *b, const tap_lowering *self) {
    enum { CONSTANT_SCHEME = 0 };
    const tap_padding padding = tap_padding_of(b->node);
    tap_qnn_op op = {self->type,
                     {b->node->inputs[0]},
                     b->node->outputs[0],
                     {{"pad_amount", TAP_UINT32, {2, {padding.shape.rank, 2}}},
                      TAP_QNN_SCALAR("scheme", TAP_UINT32, CONSTANT_SCHEME),
                      TAP_QNN_SCALAR("pad_constant_value", TAP_FLOAT32, 0)}};
    double *amount = op.params[0].values;
    for (int axis = 0; axis < padding.shape.rank; axis++) {
        *amount++ = (double)padding.added[axis];
        *amount++ =
            (double)(padding.shape.dims[axis] - padding.kept.dims[axis] - padding.added[axis]);
    }
    return tap_qnn_add(b, &op);
}

const tap_lowering tap_slicing_lowerings[] = {
    {&tap_op_slice, NULL, lower_slice, refuses_slice},
    {&tap_op_split, NULL, lower_split, .gives_several = true},
    {&tap_op_concat, "Concat", lower_concat},
    {&tap_op_pad, "Pad", lower_pad, refuses_pad},
    {0},
};
