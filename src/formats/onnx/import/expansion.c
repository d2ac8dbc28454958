#include "formats/onnx/import/expansion.h"

#include <string.h>

#include "formats/onnx/import/steps.h"

void *tap_expansion_checked(tap_expansion *e, void *allocated) {
    e->status = e->status || allocated ? e->status : tap_out_of_memory();
    return allocated;
}

tap_attribute tap_take_attribute(tap_expansion *e, tap_attribute absent) {
    tap_node_proto *proto = e->proto;
    for (size_t i = 0; i < proto->attribute_count; i++) {
        const tap_attribute found = proto->attributes[i];
        if (found.kind == absent.kind && strcmp(found.name, absent.name) == 0) {
            proto->attributes[i] = proto->attributes[--proto->attribute_count];
            return found;
        }
    }
    return absent;
}

float tap_take_float(tap_expansion *e, const char *name, float absent) {
    return tap_take_attribute(e, (tap_attribute){name, TAP_ATTRIBUTE_FLOAT, {.real = absent}})
        .value.real;
}

int64_t tap_take_int(tap_expansion *e, const char *name, int64_t absent) {
    return tap_take_attribute(e, (tap_attribute){name, TAP_ATTRIBUTE_INT, {.integer = absent}})
        .value.integer;
}

tap_floats tap_take_floats(tap_expansion *e, const char *name) {
    return tap_take_attribute(e, (tap_attribute){name, TAP_ATTRIBUTE_FLOATS, {.floats = {0}}})
        .value.floats;
}

static tap_status append(tap_arena *arena, tap_node_proto *proto, tap_attribute attribute) {
    TAP_APPEND(arena, proto->attributes, proto->attribute_count, attribute);
    return NULL;
}

void tap_give_attribute(tap_expansion *e, tap_attribute attribute) {
    e->status = e->status ? e->status : append(e->graph->arena, e->proto, attribute);
}

void tap_give_float(tap_expansion *e, const char *name, float value) {
    tap_give_attribute(e, (tap_attribute){name, TAP_ATTRIBUTE_FLOAT, {.real = value}});
}

void tap_give_int(tap_expansion *e, const char *name, int64_t value) {
    tap_give_attribute(e, (tap_attribute){name, TAP_ATTRIBUTE_INT, {.integer = value}});
}

tap_value *tap_step_number(tap_expansion *e, const char *role, double value) {
    return tap_expansion_checked(e,
                                 tap_graph_add_scalar(e->graph, e->node, role, TAP_FLOAT32, value));
}

tap_value *tap_step_constant(tap_expansion *e, const char *role, tap_dtype dtype,
                             const tap_shape *shape, const void *elements) {
    tap_value *made = tap_expansion_checked(
        e, tap_graph_add_constant(e->graph, e->node, role, TAP_VALUE_WEIGHT, dtype, shape));
    if (made && tap_shape_count(shape)) {
        memcpy(made->tensor.data, elements, tap_tensor_bytes(&made->tensor));
    }
    return made;
}

void tap_become(tap_expansion *e, const tap_op *op, tap_value **inputs, size_t count) {
    tap_value **kept =
        tap_expansion_checked(e, tap_arena_copy(e->graph->arena, inputs, count * sizeof *inputs));
    e->node->op = op;
    e->node->inputs = kept;
    e->node->input_count = kept ? count : 0;
}

static tap_status add_step(tap_graph *graph, tap_node_proto *proto, tap_node step,
                           tap_value *result) {
    void *params = tap_arena_copy(graph->arena, step.op->defaults, step.op->params_size);
    TAP_CHECK_ALLOC(params);
    TAP_TRY(
        tap_read_attributes(step.op->fields, proto->attributes, proto->attribute_count, params));
    proto->attributes = NULL;
    proto->attribute_count = 0;
    step.params = params;
    step.outputs = &result;
    step.output_count = 1;
    TAP_TRY(tap_node_check_arity(&step));
    TAP_CHECK_ALLOC(tap_graph_add_node(graph, &step, NULL));
    return NULL;
}

tap_value *tap_finish_step(tap_expansion *e, const char *role) {
    tap_value *result = tap_expansion_checked(e, tap_graph_add_helper(e->graph, e->node, role));
    e->status = e->status ? e->status : add_step(e->graph, e->proto, *e->node, result);
    return result;
}

tap_value *tap_add_step(tap_expansion *e, const char *role, const tap_op *op, tap_value **inputs,
                        size_t count) {
    tap_become(e, op, inputs, count);
    return tap_finish_step(e, role);
}

static const tap_expansion_rule *find_rule(const tap_node_proto *proto) {
    const bool is_microsoft = strcmp(proto->domain, "com.microsoft") == 0;
    const tap_expansion_rule *rule = is_microsoft ? tap_fused_op_rules : tap_withdrawn_op_rules;
    for (; rule->op && (is_microsoft || !*proto->domain); rule++) {
        if (strcmp(proto->op, rule->op) == 0) {
            return rule;
        }
    }
    return NULL;
}

bool tap_onnx_expands(const tap_node_proto *proto) {
    return find_rule(proto);
}

tap_status tap_onnx_expand(tap_graph *graph, int64_t opset, tap_node_proto *proto, tap_node *node) {
    tap_expansion e = {graph, proto, node};
    const tap_expansion_rule *rule = find_rule(proto);
    if (!rule) {
        tap_expand_old_form(&e, *proto->domain ? INT64_MAX : opset);
        return e.status;
    }
    TAP_TRY(tap_require_input(node, 0));
    tap_status refusal = rule->expand(&e);
    tap_status_free(e.status ? refusal : NULL);
    return e.status ? e.status : refusal;
}
