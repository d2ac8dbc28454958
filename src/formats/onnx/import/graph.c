#include "formats/onnx/fields.h"
#include "formats/onnx/import/importer.h"
#include "formats/protobuf/wire.h"
#include "ops/containers/container.h"

// A tensor with only a name is one that has been borrowed.
static tap_status read_initializer(tap_importer *importer, const tap_scope *scope,
                                   tap_bytes message, const char **name, tap_tensor *tensor) {
    tap_onnx_files *files = &importer->model->files;
    *name = tap_wire_string(message, TENSOR_NAME, &files->arena);
    TAP_CHECK_ALLOC(*name);
    const tap_tensor *borrowed = tap_map_get_name(&importer->borrowed, *name);
    if (borrowed && !tap_wire_has(message, TENSOR_DATA_TYPE)) {
        *tensor = *borrowed;
        return NULL;
    }
    TAP_TRY(tap_read_tensor_proto(files, message, name, tensor));
    if (!importer->variant || !scope->is_main || importer->model->graph_count) {
        return NULL;
    }
    tap_tensor *kept = tap_arena_copy(&files->arena, tensor, sizeof *tensor);
    TAP_CHECK_ALLOC(kept);
    return tap_map_put_name(&importer->borrowed, &files->arena, *name, kept);
}

static tap_status import_initializers(tap_importer *importer, tap_bytes graph, tap_scope *scope) {
    if (tap_wire_has(graph, GRAPH_SPARSE_INITIALIZER)) {
        return tap_fail(TAP_UNSUPPORTED, "sparse initializers are not supported; save them dense");
    }
    for (tap_bytes message; tap_wire_next(&graph, GRAPH_INITIALIZER, &message);) {
        const char *name = NULL;
        tap_tensor tensor;
        tap_value *value = NULL;
        TAP_TRY(read_initializer(importer, scope, message, &name, &tensor));
        TAP_TRY(tap_scope_define(scope, name, &value));
        value->tensor = tensor;
        value->kind = TAP_VALUE_WEIGHT;
    }
    return importer->variant && scope->is_main ? tap_import_known(importer, scope) : NULL;
}

static tap_status refuse_container(const tap_port *port) {
    return tap_fail(TAP_UNSUPPORTED,
                    "'%s' is a sequence or an optional, which only the inside of a graph may hold; "
                    "export the model with tensors as its inputs and outputs",
                    port->name);
}

// `ports` has room for every listed input.
static tap_status import_inputs(tap_importer *importer, tap_bytes graph, tap_scope *scope,
                                tap_port *ports) {
    for (tap_bytes message; tap_wire_next(&graph, GRAPH_INPUT, &message);) {
        tap_port *port = &ports[scope->graph->input_count];
        TAP_TRY(tap_read_port_proto(&importer->model->files, message, port));
        TAP_TRY(scope->is_main && tap_declares_container(message) ? refuse_container(port) : NULL);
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

tap_status tap_import_copy(tap_graph *graph, tap_value *source, tap_value *target) {
    const tap_node identity = {.op = &tap_op_identity,
                               .name = target->name,
                               .inputs = &source,
                               .input_count = 1,
                               .outputs = &target,
                               .output_count = 1};
    TAP_CHECK_ALLOC(tap_graph_add_node(graph, &identity, NULL));
    return NULL;
}

// Each output needs a producer, and a value of its own.
static tap_status copy_output(const tap_importer *importer, tap_graph *graph, tap_value **value) {
    tap_value *copy = importer->variant ? tap_take_prebuilt_copy(graph, (*value)->name) : NULL;
    if (!copy) {
        copy = tap_graph_add_value(graph, (*value)->name);
        TAP_CHECK_ALLOC(copy);
        TAP_TRY(tap_import_copy(graph, *value, copy));
    }
    copy->is_copy = true;
    *value = copy;
    return NULL;
}

static tap_status import_outputs(tap_importer *importer, tap_bytes graph, tap_scope *scope,
                                 tap_port *ports) {
    for (tap_bytes message; tap_wire_next(&graph, GRAPH_OUTPUT, &message);) {
        tap_port *port = &ports[scope->graph->output_count];
        tap_value *value = NULL;
        TAP_TRY(tap_read_port_proto(&importer->model->files, message, port));
        TAP_TRY(tap_scope_find(scope, port->name, &value));
        TAP_REQUIRE(value, "output '%s' is an input that the function's caller left out",
                    port->name);
        if (scope->is_main && (tap_declares_container(message) ||
                               (value->producer && tap_gives_container(value->producer)))) {
            return refuse_container(port);
        }
        if (!value->producer || value->is_output) {
            TAP_TRY(copy_output(importer, scope->graph, &value));
        }
        // A Loop that makes no trips has only this to go by.
        value->tensor = tap_tensor_plain(port->dtype, &port->shape);
        value->is_model_output = !scope->outer;
        TAP_TRY(tap_graph_add_output(scope->graph, value));
    }
    return NULL;
}

static tap_status import_graph(tap_importer *importer, tap_bytes message, tap_scope *scope,
                               tap_port **inputs, tap_port **outputs) {
    tap_arena *arena = &importer->model->files.arena;
    TAP_TRY(tap_wire_check(message));
    scope->graph = tap_graph_create(arena);
    *inputs = TAP_NEW(arena, tap_port, tap_wire_count(message, GRAPH_INPUT));
    *outputs = TAP_NEW(arena, tap_port, tap_wire_count(message, GRAPH_OUTPUT));
    TAP_CHECK_ALLOC(scope->graph && *inputs && *outputs);
    TAP_TRY(import_initializers(importer, message, scope));
    TAP_TRY(import_inputs(importer, message, scope, *inputs));
    TAP_TRY(tap_import_nodes(importer, scope, message, GRAPH_NODE));
    TAP_TRY(tap_graph_sort(scope->graph));
    return import_outputs(importer, message, scope, *outputs);
}

tap_status tap_import_body(tap_importer *importer, tap_bytes message, tap_scope *scope) {
    TAP_TRY(tap_check_nesting(scope->depth));
    tap_port *inputs = NULL;
    tap_port *outputs = NULL;
    return import_graph(importer, message, scope, &inputs, &outputs);
}

tap_status tap_import_main_graph(tap_importer *importer, tap_port **inputs, tap_port **outputs) {
    tap_onnx_model *model = importer->model;
    tap_scope scope = {.path = "", .opset = model->opset, .is_main = true};
    TAP_TRY(import_graph(importer, importer->graph, &scope, inputs, outputs));
    TAP_APPEND(&model->files.arena, model->graphs, model->graph_count, scope.graph);
    model->graph = model->graphs[0];
    TAP_REQUIRE(scope.graph->output_count, "its graph has no outputs; export it again");
    return NULL;
}
