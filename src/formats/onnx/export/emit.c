#include "formats/onnx/export/emit.h"

#include <string.h>

#include "formats/onnx/fields.h"

tap_status tap_emit_initializer(tap_exporter *exporter, const char *name,
                                const tap_tensor *tensor) {
    tap_arena *arena = &exporter->arena;
    if (tap_map_get_name(&exporter->given, name)) {
        return NULL;
    }
    tap_message message = {arena};
    if (!exporter->graph_count) {
        TAP_TRY(tap_map_put_name(&exporter->first_weights, arena, name, (void *)tensor));
    }
    if (exporter->graph_count && tap_map_get_name(&exporter->first_weights, name) == tensor) {
        tap_put_string(&message, TENSOR_NAME, name);
    } else {
        message = tap_encode_tensor(arena, name, tensor);
    }
    tap_put_message(&exporter->initializers, GRAPH_INITIALIZER, message);
    return tap_map_put_name(&exporter->given, arena, name, exporter);
}

static const char *helper_name(const tap_emitter *emitter, const char *role) {
    tap_exporter *exporter = emitter->exporter;
    return tap_unused_name(&exporter->names, &exporter->made_names,
                           tap_arena_format(&exporter->arena, "%s/%s", emitter->node->name, role));
}

const char *tap_emit_constant(const tap_emitter *emitter, const char *role, tap_dtype dtype,
                              const tap_shape *shape, const double *values) {
    tap_arena *arena = &emitter->exporter->arena;
    const char *name = helper_name(emitter, role);
    tap_tensor tensor = tap_tensor_plain(dtype, shape);
    tensor.data = tap_arena_data(arena, tap_tensor_bytes(&tensor));
    if (tensor.data) {
        tap_set_doubles(&tensor, values);
    }
    tap_put_message(&emitter->exporter->initializers, GRAPH_INITIALIZER,
                    tap_encode_tensor(arena, name, &tensor));
    return name;
}

static const char *node_name(const tap_emitter *emitter, const char *wanted) {
    tap_exporter *exporter = emitter->exporter;
    const char *name = tap_unused_node_name(&exporter->names, &exporter->node_names, wanted);
    const size_t length = strlen(emitter->path);
    return name && strncmp(name, emitter->path, length) == 0 ? name + length : name;
}

static void put_origin(tap_message *message, tap_origin origin, bool gives_helper) {
    tap_message indices = {message->arena};
    for (size_t i = 0; i < origin.count; i++) {
        const char *text = tap_arena_format(message->arena, " %zu", origin.sources[i]->index);
        tap_put_encoded(&indices, (tap_bytes){(const uint8_t *)text, text ? strlen(text) : 1});
    }
    tap_message entry = {message->arena};
    tap_put_string(&entry, ENTRY_KEY, gives_helper ? TAP_HELPER_ORIGIN_KEY : TAP_ORIGIN_KEY);
    tap_put_message(&entry, ENTRY_VALUE, indices);
    tap_put_message(message, NODE_METADATA, entry);
}

const char *tap_emit_node(const tap_emitter *emitter, const tap_op *op, const char *role,
                          tap_strings inputs, tap_message attributes) {
    tap_exporter *exporter = emitter->exporter;
    const tap_node *node = emitter->node;
    const size_t count = role ? 1 : node->output_count;
    const char **outputs = TAP_NEW(&exporter->arena, const char *, count);
    if (!outputs) {
        emitter->graph->has_failed = true;
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        outputs[i] =
            role ? helper_name(emitter, role) : tap_name_of(&exporter->names, node->outputs[i]);
    }
    tap_message message = tap_encode_node(
        &exporter->arena, node_name(emitter, role ? outputs[0] : node->name),
        op->domain ? op->domain : "", op->name, inputs, (tap_strings){outputs, count});
    tap_put_fields(&message, attributes);
    if (exporter->records_origins) {
        put_origin(&message, node->origin, role || (count == 1 && node->outputs[0]->is_helper));
    }
    exporter->has_own_ops |= op->domain && strcmp(op->domain, TAP_DOMAIN) == 0;
    tap_put_message(emitter->graph, GRAPH_NODE, message);
    return outputs[0];
}

tap_message tap_encode_params(tap_arena *arena, const tap_op *op, const void *params) {
    tap_message attributes = {arena};
    for (const tap_field *field = op->fields; params && field && field->name; field++) {
        tap_attribute attribute;
        if (tap_field_as_attribute(field, params, op->defaults, &attribute)) {
            tap_put_attribute(&attributes, &attribute);
        }
    }
    return attributes;
}
