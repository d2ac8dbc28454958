#include "backends/qnn/lowering.h"
#include "ops/shaping/movement.h"

static tap_status lower_view(tap_qnn_builder *b, const tap_lowering *self) {
    return tap_qnn_add(b, &(tap_qnn_op){self->type, {b->node->inputs[0]}, b->node->outputs[0]});
}

static tap_status add_transpose(tap_qnn_builder *b, tap_value *x, const int *order) {
    const int rank = tap_output(b->node, 0)->shape.rank;
    if (rank < 2) {
        return tap_qnn_add(b, &(tap_qnn_op){"Reshape", {x}, b->node->outputs[0]});
    }
    tap_qnn_op op = {"Transpose", {x}, b->node->outputs[0], {{"perm", TAP_UINT32, {1, {rank}}}}};
    for (int axis = 0; axis < rank; axis++) {
        op.params[0].values[axis] = order[axis];
    }
    return tap_qnn_add(b, &op);
}

static tap_status lower_transpose(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    int order[TAP_MAX_RANK] = {0};
    tap_transpose_order(b->node, order);
    return add_transpose(b, b->node->inputs[0], order);
}

// For each stored axis, the axis of a tensor of `rank` that it is, after `added` leading ones.
static tap_shape stored_axes(int rank, int added, tap_layout layout) {
    tap_shape own = {.rank = rank - added};
    for (int axis = 0; axis < own.rank; axis++) {
        own.dims[axis] = added + axis;
    }
    own = tap_shape_stored(&own, layout);
    tap_shape axes = tap_shape_pad(&own, rank);
    for (int axis = 0; axis < added; axis++) {
        axes.dims[axis] = axis;
    }
    return axes;
}

static tap_status lower_convert(tap_qnn_builder *b, const tap_lowering *self) {
    tap_value *x = b->node->inputs[0];
    tap_value *y = b->node->outputs[0];
    if (tap_is_constant(x)) {
        return tap_node_fold(b->node, TAP_VALUE_FOLDED, &b->scratch, &(tap_arena){0});
    }
    if (tap_layouts_coincide(&x->tensor.shape) && tap_layouts_coincide(&y->tensor.shape)) {
        return lower_view(b, self);
    }
    const int rank = y->tensor.shape.rank;
    const tap_shape from = stored_axes(rank, rank - x->tensor.shape.rank, x->tensor.storage.layout);
    const tap_shape to = stored_axes(rank, 0, y->tensor.storage.layout);
    int order[TAP_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        while (from.dims[order[axis]] != to.dims[axis]) {
            order[axis]++;
        }
    }
    const tap_shape stored = tap_shape_stored(&x->tensor.shape, x->tensor.storage.layout);
    const tap_shape padded = tap_shape_pad(&stored, rank);
    TAP_TRY(tap_qnn_reshape(b, "padded", &padded, &x));
    return add_transpose(b, x, order);
}

// Adds the axis's size to each index that is negative.
static tap_status wrap_indices(tap_qnn_builder *b, int64_t size, tap_value **indices) {
    tap_value *given = *indices;
    const tap_shape *shape = &given->tensor.shape;
    if (tap_is_constant(given)) {
        TAP_TRY(tap_qnn_constant(b, "indices", shape, tap_tensor_view(&given->tensor), indices));
        for (size_t i = 0; i < tap_shape_count(shape); i++) {
            int64_t index = tap_int_at(&given->tensor, i);
            TAP_TRY(tap_index_resolve(&index, size));
            tap_set_int(&(*indices)->tensor, i, index);
        }
        return NULL;
    }
    if (!tap_needs_workaround(&b->environment->options, TAP_WRAP_INDICES, b->node)) {
        return NULL;
    }
    tap_value *zero = NULL;
    tap_value *length = NULL;
    tap_value *is_negative = NULL;
    tap_value *from_end = NULL;
    TAP_TRY(tap_qnn_filled(b, "zero", TAP_INT32, &(tap_shape){0}, 0, &zero));
    TAP_TRY(tap_qnn_filled(b, "length", TAP_INT32, &(tap_shape){0}, (double)size, &length));
    TAP_TRY(tap_qnn_temporary(b, "is_negative", TAP_BOOL, shape, &is_negative));
    TAP_TRY(tap_qnn_temporary(b, "from_end", TAP_INT32, shape, &from_end));
    TAP_TRY(tap_qnn_temporary(b, "indices", TAP_INT32, shape, indices));
    TAP_TRY(tap_qnn_add(b, &(tap_qnn_op){"ElementWiseLess", {given, zero}, is_negative}));
    TAP_TRY(tap_qnn_add(b, &(tap_qnn_op){"ElementWiseAdd", {given, length}, from_end}));
    return tap_qnn_add(
        b, &(tap_qnn_op){"ElementWiseSelect", {is_negative, from_end, given}, *indices});
}

static tap_status lower_gather(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const int axis = tap_gather_axis(node);
    tap_value *indices = node->inputs[1];
    tap_shape shape = tap_output(node, 0)->shape;
    if (indices->tensor.shape.rank == 0) {
        // A scalar index becomes a list of one, which keeps the axis.
        shape = tap_input(node, 0)->shape;
        shape.dims[axis] = 1;
    }
    TAP_TRY(wrap_indices(b, tap_input(node, 0)->shape.dims[axis], &indices));
    const tap_qnn_op op = {self->type,
                           {node->inputs[0], indices},
                           node->outputs[0],
                           {TAP_QNN_SCALAR("axis", TAP_INT32, axis)}};
    return tap_qnn_add_as(b, &op, &shape);
}

#define VIEW lower_view, .takes_any_type = true, .takes_any_rank = true

const tap_lowering tap_movement_lowerings[] = {
    {&tap_op_identity, "Reshape", VIEW},
    {&tap_op_reshape, "Reshape", VIEW},
    {&tap_op_flatten, "Reshape", VIEW},
    {&tap_op_squeeze, "Reshape", VIEW},
    {&tap_op_unsqueeze, "Reshape", VIEW},
    {&tap_op_convert, "Reshape", lower_convert},
    {&tap_op_transpose, "Transpose", lower_transpose},
    {&tap_op_gather, "Gather", lower_gather},
    {0},
};
