#include "backends/qnn/builder.h"

#include "plan/taps.h"
#include "tensor/qnn_types.h"

// QNN wants every name once, which ours need not be.
static tap_status claim_name(tap_qnn_builder *b, const char *wanted, const char **name) {
    *name = wanted;
    if (tap_map_get_name(&b->names, wanted)) {
        *name = tap_arena_format(b->graph->arena, "%s#%zu", wanted, b->names.count);
        TAP_CHECK_ALLOC(*name);
    }
    return tap_map_put_name(&b->names, &b->scratch, *name, b);
}

static tap_status create(tap_qnn_builder *b, const char *wanted_name, qnn_role role,
                         const tap_tensor *source, tap_dtype stored_type, tap_qnn_tensor **tensor) {
    const char *name = NULL;
    TAP_TRY(claim_name(b, wanted_name, &name));
    *tensor = TAP_NEW(b->graph->arena, tap_qnn_tensor, 1);
    TAP_CHECK_ALLOC(*tensor);
    TAP_TRY(tap_qnn_tensor_describe(name, role, source, stored_type, &b->scratch, *tensor));
    b->made.static_bytes += role == QNN_STATIC ? (*tensor)->bytes : 0;
    TAP_TRY_IN(TAP_QNN_CALL(b->device->call, tensor_create, b->made.handle, &(*tensor)->described),
               "tensor '%s'", name);
    return NULL;
}

static qnn_role role_of(const tap_qnn_builder *b, const tap_value *value, bool is_written) {
    if (!is_written) {
        return tap_is_constant(value) ? QNN_STATIC : QNN_APP_WRITE;
    }
    return value->is_output || tap_is_tapped(b->environment, value) ? QNN_APP_READ : QNN_NATIVE;
}

static tap_status tensor_for(tap_qnn_builder *b, tap_value *value, bool is_written,
                             qnn_tensor *described) {
    tap_qnn_tensor *tensor = tap_map_get(&b->tensors, &value->id, sizeof value->id);
    if (!tensor) {
        const qnn_role role = role_of(b, value, is_written);
        const tap_dtype stored_type = tap_qnn_storage_type(value->tensor.dtype);
        TAP_TRY(create(b, value->name, role, &value->tensor, stored_type, &tensor));
        TAP_TRY(tap_map_put(&b->tensors, &b->scratch, &value->id, sizeof value->id, tensor));
        const tap_qnn_port port = {value, b->node, tensor};
        if (role != QNN_STATIC) {
            value->tensor.storage.dtype = stored_type;
        }
        if (role == QNN_APP_WRITE) {
            TAP_APPEND(b->graph->arena, b->made.inputs, b->made.input_count, port);
        } else if (role == QNN_APP_READ) {
            TAP_APPEND(b->graph->arena, b->made.outputs, b->made.output_count, port);
        }
    }
    *described = tensor->described;
    return NULL;
}

static tap_status make_param(tap_qnn_builder *b, const tap_qnn_param *given, qnn_param *param) {
    *param = (qnn_param){.is_tensor = given->shape.rank > 0, .name = given->name};
    if (!param->is_tensor) {
        param->as.scalar.data_type = tap_qnn_data_type(&(tap_storage){.dtype = given->dtype});
        tap_store_reals((tap_run){given->dtype, &param->as.scalar.bits, 0, 1}, 1, given->values);
        return NULL;
    }
    tap_tensor values = tap_tensor_plain(TAP_FLOAT64, &given->shape);
    values.data = (void *)given->values;
    const char *name = tap_arena_format(b->graph->arena, "%s/%s", b->node->name, given->name);
    TAP_CHECK_ALLOC(name);
    tap_qnn_tensor *tensor = NULL;
    TAP_TRY(create(b, name, QNN_STATIC, &values, given->dtype, &tensor));
    param->as.tensor = tensor->described;
    return NULL;
}

static tap_status left_out(tap_qnn_builder *b, qnn_tensor *described) {
    const char *name = tap_arena_format(b->graph->arena, "%s/left_out", b->node->name);
    TAP_CHECK_ALLOC(name);
    const tap_tensor form = tap_tensor_plain(TAP_FLOAT16, &(tap_shape){0});
    tap_qnn_tensor *tensor = NULL;
    TAP_TRY(create(b, name, QNN_LEFT_OUT, &form, TAP_FLOAT16, &tensor));
    *described = tensor->described;
    return NULL;
}

tap_status tap_qnn_add_wide(tap_qnn_builder *builder, const tap_qnn_op *op, tap_values inputs,
                            tap_values outputs) {
    qnn_param params[TAP_COUNT_OF(op->params)];
    qnn_op config = {.version = 1,
                     .package = "qti.aisw",
                     .type = op->type,
                     .params = params,
                     .input_count = (uint32_t)inputs.count,
                     .inputs = TAP_NEW(&builder->scratch, qnn_tensor, inputs.count),
                     .output_count = (uint32_t)outputs.count,
                     .outputs = TAP_NEW(&builder->scratch, qnn_tensor, outputs.count)};
    TAP_CHECK_ALLOC(config.inputs && config.outputs);
    TAP_TRY(claim_name(builder, builder->node->name, &config.name));
    for (size_t i = 0; i < inputs.count; i++) {
        TAP_TRY(inputs.items[i] ? tensor_for(builder, inputs.items[i], false, &config.inputs[i])
                                : left_out(builder, &config.inputs[i]));
    }
    for (uint32_t i = 0; i < TAP_COUNT_OF(params) && op->params[i].name; config.param_count = ++i) {
        TAP_TRY(make_param(builder, &op->params[i], &params[i]));
    }
    for (size_t i = 0; i < outputs.count; i++) {
        TAP_TRY(tensor_for(builder, outputs.items[i], true, &config.outputs[i]));
    }
    const tap_qnn_device *device = builder->device;
    TAP_TRY_IN(TAP_QNN_CALL(device->call, backend_validate_op, device->backend, config),
               "as QNN op %s", op->type);
    TAP_TRY_IN(TAP_QNN_CALL(device->call, graph_add_node, builder->made.handle, config),
               "as QNN op %s", op->type);
    return NULL;
}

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
    tap_qnn_op op = {"Transpose", {*value}, NULL, {{"perm", TAP_UINT32, {1, {held.rank}}}}};
    for (int axis = 0; axis < held.rank; axis++) {
        shape.dims[axis] = held.dims[order[axis]];
        op.params[0].values[axis] = order[axis];
    }
    TAP_TRY(tap_qnn_temporary(builder, role, (*value)->tensor.dtype, &shape, &op.output));
    *value = op.output;
    return tap_qnn_add(builder, &op);
}

tap_status tap_qnn_add_as(tap_qnn_builder *builder, const tap_qnn_op *op, const tap_shape *shape) {
    if (is_held_in_shape(op->output, shape)) {
        return tap_qnn_add(builder, op);
    }
    tap_qnn_op first = *op;
    TAP_TRY(tap_qnn_temporary(builder, "result", op->output->tensor.dtype, shape, &first.output));
    TAP_TRY(tap_qnn_add(builder, &first));
    return tap_qnn_add(builder, &(tap_qnn_op){"Reshape", {first.output}, op->output});
}
