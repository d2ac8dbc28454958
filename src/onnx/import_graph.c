#include "onnx/import.h"
#include "onnx/wire.h"
#include "ops/op.h"

enum { NODE = 1, INITIALIZER = 5, INPUT = 11, OUTPUT = 12, SPARSE_INITIALIZER = 15 };

enum { DEEPEST_BODY = 32 };

static tap_status import_initializers(tap_importer *importer, tap_bytes graph, tap_scope *scope) {
    if (tap_wire_has(graph, SPARSE_INITIALIZER)) {
        return tap_fail(TAP_UNSUPPORTED, "sparse initializers are not supported; save them dense");
    }
    for (tap_bytes message; tap_wire_next(&graph, INITIALIZER, &message);) {
        const char *name = NULL;
        tap_tensor tensor;
        tap_value *value = NULL;
        TAP_TRY(tap_read_tensor_proto(&importer->model->files, message, &name, &tensor));
        TAP_TRY(tap_scope_define(scope, name, &value));
        value->tensor = tensor;
        value->kind = TAP_VALUE_WEIGHT;
    }
    return NULL;
}

// `ports` has room for every listed input.
static tap_status import_inputs(tap_importer *importer, tap_bytes graph, tap_scope *scope,
                                tap_port *ports) {
    for (tap_bytes message; tap_wire_next(&graph, INPUT, &message);) {
        tap_port *port = &ports[scope->graph->input_count];
        TAP_TRY(tap_read_port_proto(&importer->model->files, message, port));
        tap_value *value = tap_map_get_name(&scope->values, port->name);
        if (!tap_is_constant(value)) {
            TAP_TRY(tap_scope_define(scope, port->name, &value));
        } else if (importer->ir_version < 4 || scope->outer) {
            continue; // these files had to list every initializer as an input
        } else {
            port->default_value =
                tap_arena_copy(scope->graph->arena, &value->tensor, sizeof value->tensor);
            TAP_CHECK_ALLOC(port->default_value);
            value->kind = TAP_VALUE_VARIABLE;
        }
        value->tensor = tap_tensor_plain(port->dtype, &port->shape);
        TAP_TRY(tap_graph_add_input(scope->graph, value));
    }
    return NULL;
}

static tap_status copy_through_identity(tap_graph *graph, tap_value **value) {
    tap_value *copy = tap_graph_add_value(graph, (*value)->name);
    TAP_CHECK_ALLOC(copy);
    const tap_node identity = {.op = &tap_op_identity,
                               .name = copy->name,
                               .inputs = value,
                               .input_count = 1,
                               .outputs = &copy,
                               .output_count = 1};
    TAP_CHECK_ALLOC(tap_graph_add_node(graph, &identity, NULL));
    *value = copy;
    return NULL;
}

static tap_status import_outputs(tap_importer *importer, tap_bytes graph, tap_scope *scope,
                                 tap_port *ports) {
    for (tap_bytes message; tap_wire_next(&graph, OUTPUT, &message);) {
        tap_port *port = &ports[scope->graph->output_count];
        tap_value *value = NULL;
        TAP_TRY(tap_read_port_proto(&importer->model->files, message, port));
        TAP_TRY(tap_scope_find(scope, port->name, &value));
        if (!value->producer || value->is_output) {
            TAP_TRY(copy_through_identity(scope->graph, &value));
        }
        // A Loop that makes no trips has only this to go by.
        value->tensor = tap_tensor_plain(port->dtype, &port->shape);
        value->is_model_output = !scope->outer;
        TAP_TRY(tap_graph_add_output(scope->graph, value));
    }
    return NULL;
}

static tap_status import_nodes(tap_importer *importer, tap_bytes graph, tap_scope *scope) {
    tap_bytes *messages = TAP_NEW(scope->graph->arena, tap_bytes, tap_wire_count(graph, NODE));
    TAP_CHECK_ALLOC(messages);
    size_t count = 0;
    for (tap_bytes message; tap_wire_next(&graph, NODE, &message);) {
        messages[count++] = message;
    }
    TAP_TRY(tap_import_nodes(importer, scope, messages, count));
    if (!scope->outer && importer->lacking_list) {
        return tap_fail(TAP_UNSUPPORTED,
                        "it uses ops that tensortap lacks: %s; export the model without them "
                        "('tensortap doctor --ops' lists those that there are)",
                        importer->lacking_list);
    }
    return tap_graph_sort(scope->graph);
}

static tap_status import_graph(tap_importer *importer, tap_bytes message, tap_scope *scope,
                               tap_port **inputs, tap_port **outputs) {
    tap_arena *arena = &importer->model->files.arena;
    TAP_TRY(tap_wire_check(message));
    scope->graph = tap_graph_create(arena);
    *inputs = TAP_NEW(arena, tap_port, tap_wire_count(message, INPUT));
    *outputs = TAP_NEW(arena, tap_port, tap_wire_count(message, OUTPUT));
    TAP_CHECK_ALLOC(scope->graph && *inputs && *outputs);
    TAP_TRY(import_initializers(importer, message, scope));
    TAP_TRY(import_inputs(importer, message, scope, *inputs));
    TAP_TRY(import_nodes(importer, message, scope));
    return import_outputs(importer, message, scope, *outputs);
}

tap_status tap_import_body(tap_importer *importer, tap_bytes message, tap_scope *scope) {
    if (scope->depth > DEEPEST_BODY) {
        return tap_fail(TAP_UNSUPPORTED, "bodies are nested past the limit of %d", DEEPEST_BODY);
    }
    tap_port *inputs = NULL;
    tap_port *outputs = NULL;
    return import_graph(importer, message, scope, &inputs, &outputs);
}

tap_status tap_import_main_graph(tap_importer *importer, tap_bytes message) {
    tap_onnx_model *model = importer->model;
    tap_scope scope = {.path = ""};
    TAP_TRY(import_graph(importer, message, &scope, &model->inputs, &model->outputs));
    model->graph = scope.graph;
    TAP_REQUIRE(model->graph->output_count, "its graph has no outputs; export it again");
    return NULL;
}
