#include "backends/qnn/builder/emit.h"

#include "backends/qnn/builder/op_list.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/weights.h"
#include "plan/taps.h"
#include "tensor/qnn_types.h"

// A tensor is described when an op first names it, and created only when such an op is added.
typedef struct entry {
    tap_qnn_tensor *tensor;
    tap_value *value; // NULL for a parameter
    bool is_created;
} entry;

// QNN needs every tensor's name to be unique, which ours need not be.
static tap_status claim_name(tap_qnn_builder *b, const char *wanted, const char **name) {
    *name = wanted;
    if (tap_map_get_name(&b->names, wanted)) {
        *name = tap_arena_format(b->graph->arena, "%s#%zu", wanted, b->names.count);
        TAP_CHECK_ALLOC(*name);
    }
    return tap_map_put_name(&b->names, &b->scratch, *name, b);
}

static tap_status describe(tap_qnn_builder *b, const char *wanted_name, qnn_role role,
                           const tap_tensor *held, entry **made) {
    const char *name = NULL;
    TAP_TRY(claim_name(b, wanted_name, &name));
    *made = TAP_NEW(&b->scratch, entry, 1);
    tap_qnn_tensor *tensor = TAP_NEW(b->graph->arena, tap_qnn_tensor, 1);
    TAP_CHECK_ALLOC(*made && tensor);
    tap_qnn_tensor_describe(name, role, held, tensor);
    (*made)->tensor = tensor;
    return NULL;
}

static bool is_guard(const tap_qnn_builder *b, const tap_value *value) {
    return value && tap_map_get(&b->guards, &value->id, sizeof value->id);
}

static tap_status create(tap_qnn_builder *b, entry *e) {
    qnn_tensor *described = &e->tensor->described;
    if (e->is_created) {
        return NULL;
    }
    TAP_TRY_IN(TAP_QNN_CALL(b->device->call, tensor_create, b->made.handle, described),
               "tensor '%s'", described->name);
    e->is_created = true;
    const tap_qnn_port port = {e->value, b->node, e->tensor, .is_guard = is_guard(b, e->value)};
    if (described->role == QNN_APP_WRITE) {
        TAP_APPEND(b->graph->arena, b->made.inputs, b->made.input_count, port);
    } else if (described->role == QNN_APP_READ) {
        TAP_APPEND(b->graph->arena, b->made.outputs, b->made.output_count, port);
    } else if (described->role == QNN_STATIC) {
        b->made.static_bytes += e->tensor->bytes;
    }
    return NULL;
}

static qnn_role role_of(const tap_qnn_builder *b, const tap_value *value, bool is_written) {
    if (!is_written) {
        const bool is_static = tap_is_constant(value) || tap_is_dequantized_constant(value);
        return is_static ? QNN_STATIC : QNN_APP_WRITE;
    }
    const bool is_read_later = value->id < b->marked_count && b->is_read_later[value->id];
    const bool is_read = value->is_output || is_read_later || is_guard(b, value) ||
                         tap_is_tapped(b->environment, value);
    return is_read ? QNN_APP_READ : QNN_NATIVE;
}

static tap_status enter(tap_qnn_builder *b, tap_value *value, qnn_role role, const tap_tensor *held,
                        entry **made) {
    TAP_TRY(describe(b, value->name, role, held, made));
    (*made)->value = value;
    return tap_map_put(&b->tensors, &b->scratch, &value->id, sizeof value->id, *made);
}

tap_status tap_qnn_static(tap_qnn_builder *builder, const char *role, const tap_tensor *held,
                          const tap_qnn_scales *scales, tap_value **value) {
    TAP_TRY(tap_qnn_temporary(builder, role, held->dtype, &held->shape, value));
    (*value)->kind = TAP_VALUE_FOLDED;
    (*value)->tensor = *held;
    entry *made = NULL;
    TAP_TRY(enter(builder, *value, QNN_STATIC, held, &made));
    return scales ? tap_qnn_tensor_set_scales(made->tensor, scales, builder->graph->arena) : NULL;
}

tap_status tap_qnn_static_in(tap_qnn_builder *b, const char *role, const tap_tensor *real_values,
                             tap_storage storage, tap_value **value) {
    tap_tensor held = tap_tensor_plain(real_values->dtype, &real_values->shape);
    held.storage = storage;
    TAP_TRY(tap_tensor_allocate(&held, &b->node_scratch));
    TAP_TRY(tap_qnn_store(real_values, &held));
    return tap_qnn_static(b, role, &held, NULL, value);
}

static tap_status entry_for(tap_qnn_builder *b, tap_value *value, bool is_written, entry **found) {
    if (!value) {
        const tap_tensor nothing = tap_tensor_plain(TAP_FLOAT16, &(tap_shape){0});
        return describe(b, "left_out", QNN_LEFT_OUT, &nothing, found);
    }
    *found = tap_map_get(&b->tensors, &value->id, sizeof value->id);
    if (*found) {
        return NULL;
    }
    const qnn_role role = role_of(b, value, is_written);
    tap_tensor held = tap_qnn_held_form(&value->tensor);
    if (role != QNN_STATIC) {
        value->tensor.storage = held.storage;
        return enter(b, value, role, &held, found);
    }
    tap_tensor contents = value->tensor;
    if (!tap_is_constant(value)) {
        TAP_TRY(tap_real_weights(value, &b->node_scratch, &contents));
    }
    TAP_TRY(tap_tensor_allocate(&held, &b->scratch));
    TAP_TRY(tap_qnn_store(&contents, &held));
    return enter(b, value, role, &held, found);
}

// `made` stays NULL for a scalar.
static tap_status make_param(tap_qnn_builder *b, const tap_qnn_param *given, qnn_param *param,
                             entry **made) {
    *param = (qnn_param){.is_tensor = given->shape.rank > 0, .name = given->name};
    if (!param->is_tensor) {
        param->as.scalar.data_type = tap_qnn_data_type(&(tap_storage){.dtype = given->dtype});
        tap_store_doubles((tap_run){given->dtype, &param->as.scalar.bits, 0, 1}, 1, given->values);
        return NULL;
    }
    const char *name = tap_arena_format(b->graph->arena, "%s/%s", b->node->name, given->name);
    TAP_CHECK_ALLOC(name);
    tap_tensor held = tap_tensor_plain(given->dtype, &given->shape);
    TAP_TRY(tap_tensor_allocate(&held, &b->node_scratch));
    tap_set_doubles(&held, given->values);
    return describe(b, name, QNN_STATIC, &held, made);
}

// An op as the library takes it. Its inputs, outputs and parameters each have an entry, in turn.
typedef struct config {
    qnn_op op;
    entry **entries;
} config;

static size_t operand_count(const config *c) {
    return c->op.input_count + c->op.output_count;
}

static void copy_descriptions(const config *c) {
    for (size_t i = 0; i < operand_count(c) + c->op.param_count; i++) {
        if (i < operand_count(c)) {
            c->op.inputs[i] = c->entries[i]->tensor->described;
        } else if (c->entries[i]) {
            c->op.params[i - operand_count(c)].as.tensor = c->entries[i]->tensor->described;
        }
    }
}

static tap_status configure(tap_qnn_builder *b, const tap_qnn_op *op, config *c) {
    const tap_qnn_param *params = op->params;
    const size_t most_params = params ? TAP_QNN_MAX_PARAMS : 0;
    const size_t count = op->inputs.count + op->outputs.count;
    c->entries = TAP_NEW(&b->node_scratch, entry *, count + most_params);
    c->op = (qnn_op){.version = 1,
                     .name = b->node->name,
                     .package = "qti.aisw",
                     .type = op->type,
                     .params = TAP_NEW(&b->node_scratch, qnn_param, most_params),
                     .input_count = (uint32_t)op->inputs.count,
                     .inputs = TAP_NEW(&b->node_scratch, qnn_tensor, count),
                     .output_count = (uint32_t)op->outputs.count};
    TAP_CHECK_ALLOC(c->entries && c->op.params && c->op.inputs);
    c->op.outputs = c->op.inputs + op->inputs.count;
    entry **next = c->entries;
    for (size_t i = 0; i < op->inputs.count; i++) {
        TAP_TRY(entry_for(b, op->inputs.items[i], false, next++));
    }
    for (size_t i = 0; i < op->outputs.count; i++) {
        TAP_TRY(entry_for(b, op->outputs.items[i], true, next++));
    }
    for (uint32_t i = 0; i < most_params && params[i].name; c->op.param_count = ++i) {
        TAP_TRY(make_param(b, &params[i], &c->op.params[i], next++));
    }
    copy_descriptions(c);
    return NULL;
}

static bool uses_fp16(const config *c) {
    const uint32_t half = tap_qnn_data_type(&(tap_storage){.dtype = TAP_FLOAT16});
    for (size_t i = 0; i < operand_count(c); i++) {
        if (c->op.inputs[i].data_type == half && c->op.inputs[i].role != QNN_LEFT_OUT) {
            return true;
        }
    }
    return false;
}

static tap_status validate(tap_qnn_builder *b, const config *c) {
    const tap_qnn_device *device = b->device;
    if (!device->soc.has_fp16 && uses_fp16(c)) {
        b->refusal = "this SoC's NPU has no FP16";
        return tap_fail(TAP_BACKEND_FAILED, "%s", b->refusal);
    }
    TAP_TRY_IN(TAP_QNN_CALL(device->call, backend_validate_op, device->backend, c->op),
               "as QNN op %s", c->op.type);
    return NULL;
}

tap_status tap_qnn_validate(tap_qnn_builder *builder, const tap_qnn_op *op) {
    config c;
    TAP_TRY(configure(builder, op, &c));
    return validate(builder, &c);
}

tap_status tap_qnn_emit(tap_qnn_builder *builder, const tap_qnn_op *op) {
    config c;
    TAP_TRY(configure(builder, op, &c));
    TAP_TRY(validate(builder, &c));
    if (builder->only_validates) {
        return NULL;
    }
    for (size_t i = 0; i < operand_count(&c) + c.op.param_count; i++) {
        TAP_TRY(c.entries[i] ? create(builder, c.entries[i]) : NULL);
    }
    copy_descriptions(&c);
    TAP_TRY(claim_name(builder, builder->node->name, &c.op.name));
    builder->made.uses_fp16 |= uses_fp16(&c);
    if (builder->made.layers.count) {
        tap_built_layer *layer = &builder->made.layers.at[builder->made.layers.count - 1];
        TAP_APPEND(builder->graph->arena, layer->ops, layer->op_count, c.op.name);
    }
    TAP_TRY_IN(TAP_QNN_CALL(builder->device->call, graph_add_node, builder->made.handle, c.op),
               "as QNN op %s", c.op.type);
    return tap_qnn_note_op(builder, c.op.type);
}
