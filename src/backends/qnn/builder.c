#include "backends/qnn/builder.h"

#include "backends/qnn/recipes.h"

tap_status tap_qnn_add(tap_qnn_builder *builder, const tap_qnn_op *op) {
    tap_values inputs = {op->inputs, 0};
    while (inputs.count < TAP_COUNT_OF(op->inputs) && op->inputs[inputs.count]) {
        inputs.count++;
    }
    return tap_qnn_add_wide(builder, op, inputs, (tap_values){&op->output, 1});
}

tap_status tap_qnn_temporary(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                             const tap_shape *shape, tap_value **value) {
    *value = tap_graph_add_helper(builder->graph, builder->node, role);
    TAP_CHECK_ALLOC(*value);
    (*value)->tensor = tap_tensor_plain(dtype, shape);
    return NULL;
}

tap_status tap_qnn_like(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                        const tap_value *model, tap_value **value) {
    TAP_TRY(tap_qnn_temporary(builder, role, dtype, &model->tensor.shape, value));
    (*value)->tensor.storage.layout = model->tensor.storage.layout;
    return NULL;
}

tap_status tap_qnn_constant(tap_qnn_builder *builder, const char *role, const tap_shape *shape,
                            tap_view view, tap_value **value) {
    TAP_TRY(tap_qnn_temporary(builder, role, view.dtype, shape, value));
    (*value)->kind = TAP_VALUE_FOLDED;
    TAP_TRY(tap_tensor_allocate(&(*value)->tensor, &builder->scratch));
    tap_copy_view(shape, view, tap_tensor_view(&(*value)->tensor));
    return NULL;
}

tap_status tap_qnn_filled(tap_qnn_builder *builder, const char *role, tap_dtype dtype,
                          const tap_shape *shape, double number, tap_value **value) {
    double element = 0;
    tap_store_reals((tap_run){dtype, &element, 0, 1}, 1, &number);
    return tap_qnn_constant(builder, role, shape, (tap_view){dtype, &element}, value);
}

static bool is_held_in_shape(const tap_value *value, const tap_shape *shape) {
    const tap_shape held = tap_qnn_held_shape(&value->tensor);
    const tap_shape wanted = tap_shape_pad(shape, 1);
    return tap_shape_equal(&held, &wanted);
}

tap_status tap_qnn_reshape(tap_qnn_builder *builder, const char *role, const tap_shape *shape,
                           tap_value **value) {
    tap_value *source = *value;
    if (is_held_in_shape(source, shape)) {
        return NULL;
    }
    TAP_TRY(tap_qnn_temporary(builder, role, source->tensor.dtype, shape, value));
    tap_set_encoding(*value, &source->tensor.storage);
    if (tap_is_constant(source)) {
        (*value)->kind = source->kind;
        (*value)->tensor.data = source->tensor.data;
        return NULL;
    }
    return tap_qnn_add(builder, &(tap_qnn_op){"Reshape", {source}, *value});
}

tap_status tap_qnn_transpose(tap_qnn_builder *builder, const char *role, const int *order,
                             tap_value **value) {
    const tap_shape held = tap_qnn_held_shape(&(*value)->tensor);
    tap_shape shape = held;
    tap_qnn_op op = tap_qnn_transposition(order, held.rank);
    op.inputs[0] = *value;
    for (int axis = 0; axis < held.rank; axis++) {
        shape.dims[axis] = held.dims[order[axis]];
    }
    TAP_TRY(tap_qnn_temporary(builder, role, (*value)->tensor.dtype, &shape, &op.output));
    tap_set_encoding(op.output, &(*value)->tensor.storage);
    *value = op.output;
    return tap_qnn_add(builder, &op);
}

tap_status tap_qnn_add_as(tap_qnn_builder *builder, const tap_qnn_op *op, const tap_shape *shape) {
    if (is_held_in_shape(op->output, shape)) {
        return tap_qnn_add(builder, op);
    }
    tap_qnn_op first = *op;
    TAP_TRY(tap_qnn_temporary(builder, "result", op->output->tensor.dtype, shape, &first.output));
    tap_set_encoding(first.output, &op->output->tensor.storage);
    TAP_TRY(tap_qnn_add(builder, &first));
    return tap_qnn_add(builder, &(tap_qnn_op){"Reshape", {first.output}, op->output});
}
