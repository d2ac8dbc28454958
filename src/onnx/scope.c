#include "onnx/scope.h"

tap_status tap_scope_define(tap_scope *scope, const char *name, tap_value **value) {
    TAP_REQUIRE(!tap_map_get_name(&scope->values, name),
                "tensor '%s' is defined twice; each tensor needs a name of its own", name);
    *value = tap_graph_add_value(scope->graph, name);
    TAP_CHECK_ALLOC(*value);
    return tap_map_put_name(&scope->values, scope->graph->arena, name, *value);
}

tap_status tap_scope_find(tap_scope *scope, const char *name, tap_value **value) {
    *value = tap_map_get_name(&scope->values, name);
    if (*value) {
        return NULL;
    }
    TAP_REQUIRE(scope->outer, "tensor '%s' is not an input, an initializer or any node's output",
                name);
    tap_value *outer = NULL;
    TAP_TRY(tap_scope_find(scope->outer, name, &outer));
    TAP_TRY(tap_scope_define(scope, name, value));
    (*value)->tensor = outer->tensor;
    (*value)->kind = outer->kind;
    if (tap_is_constant(outer)) {
        return NULL;
    }
    TAP_APPEND(scope->graph->arena, scope->captured, scope->graph->capture_count, outer);
    return tap_graph_add_input(scope->graph, *value);
}
