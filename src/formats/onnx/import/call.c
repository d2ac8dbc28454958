// Inlines a function. Its nodes read and write the caller's own values, so a call costs nothing.

#include "formats/onnx/fields.h"
#include "formats/onnx/import/importer.h"

static tap_status check_call(const tap_function *function, const tap_node *call) {
    TAP_REQUIRE(!function->is_being_inlined,
                "function '%s' calls itself, which ONNX does not allow", function->name);
    TAP_REQUIRE(
        call->input_count <= function->input_count && call->output_count <= function->output_count,
        "it has %zu inputs and %zu outputs, but its function has %zu and %zu", call->input_count,
        call->output_count, function->input_count, function->output_count);
    return NULL;
}

static tap_status bind_ports(tap_scope *scope, const tap_function *function, const tap_node *call) {
    for (size_t i = 0; i < function->input_count; i++) {
        TAP_TRY(tap_scope_bind(scope, function->inputs[i], tap_input_value(call, i)));
    }
    for (size_t i = 0; i < call->output_count; i++) {
        TAP_TRY(tap_map_put_name(&scope->results, scope->graph->arena, function->outputs[i],
                                 call->outputs[i]));
    }
    return NULL;
}

// No node has written an output that is also an input, or that is listed twice.
static tap_status copy_unwritten_outputs(tap_scope *scope, const tap_function *function,
                                         const tap_node *call) {
    for (size_t i = 0; i < call->output_count; i++) {
        tap_value *result = NULL;
        TAP_TRY(tap_scope_find(scope, function->outputs[i], &result));
        TAP_REQUIRE(result, "output '%s' is an input that is left out", function->outputs[i]);
        if (result != call->outputs[i] || !(result->producer || tap_is_constant(result))) {
            TAP_TRY(tap_import_copy(scope->graph, result, call->outputs[i]));
        }
    }
    return NULL;
}

tap_status tap_import_call(tap_importer *importer, const tap_scope *scope, tap_function *function,
                           tap_bytes message, const tap_node *call) {
    tap_arena *arena = scope->graph->arena;
    TAP_TRY(check_call(function, call));
    TAP_TRY(tap_check_nesting(scope->depth + 1));
    tap_arguments arguments = {0};
    TAP_TRY(tap_add_default_arguments(arena, function, &arguments));
    TAP_TRY(tap_add_arguments(arena, message, scope->arguments, &arguments));
    tap_scope inner = {
        .graph = scope->graph,
        .path = tap_arena_format(arena, "%s/", call->name),
        .depth = scope->depth + 1,
        .opset = function->opset,
        .arguments = &arguments,
        .is_function = true,
        .is_main = scope->is_main,
    };
    TAP_CHECK_ALLOC(inner.path);
    TAP_TRY(bind_ports(&inner, function, call));
    function->is_being_inlined = true;
    TAP_TRY(tap_import_nodes(importer, &inner, function->message, FUNCTION_NODE));
    function->is_being_inlined = false;
    return copy_unwritten_outputs(&inner, function, call);
}
