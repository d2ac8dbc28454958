#include "formats/onnx/import/scope.h"

#include "base/limits.h"

// Stands for NULL in the map of values.
static const tap_value left_out = {0};

tap_status tap_scope_bind(tap_scope *scope, const char *name, tap_value *value) {
    TAP_REQUIRE(!tap_map_get_name(&scope->values, name),
                "tensor '%s' is defined twice; each tensor needs a name of its own", name);
    return tap_map_put_name(&scope->values, scope->graph->arena, name,
                            value ? value : (void *)&left_out);
}

tap_status tap_scope_define(tap_scope *scope, const char *name, tap_value **value) {
    *value = tap_map_get_name(&scope->results, name);
    if (!*value) {
        const char *full_name =
            scope->is_function ? tap_arena_format(scope->graph->arena, "%s%s", scope->path, name)
                               : name;
        *value = full_name ? tap_graph_add_value(scope->graph, full_name) : NULL;
        TAP_CHECK_ALLOC(*value);
    }
    return tap_scope_bind(scope, name, *value);
}

tap_status tap_scope_find(tap_scope *scope, const char *name, tap_value **value) {
    tap_value *own = tap_map_get_name(&scope->values, name);
    *value = own == &left_out ? NULL : own;
    if (own) {
        return NULL;
    }
    TAP_REQUIRE(scope->outer, "tensor '%s' is not an input, an initializer or any node's output",
                name);
    tap_value *outer = NULL;
    TAP_TRY(tap_scope_find(scope->outer, name, &outer));
    if (!outer) {
        return NULL;
    }
    *value = tap_graph_add_value(scope->graph, outer->name);
    TAP_CHECK_ALLOC(*value);
    TAP_TRY(tap_scope_bind(scope, name, *value));
    (*value)->tensor = outer->tensor;
    (*value)->kind = outer->kind;
    if (tap_is_constant(outer)) {
        return NULL;
    }
    TAP_APPEND(scope->graph->arena, scope->captured, scope->graph->capture_count, outer);
    return tap_graph_add_input(scope->graph, *value);
}

tap_status tap_check_nesting(size_t depth) {
    if (depth > TAP_MAX_NESTING) {
        return tap_fail(TAP_UNSUPPORTED,
                        "bodies and functions are nested past the limit of %d; flatten some",
                        TAP_MAX_NESTING);
    }
    return NULL;
}

tap_status tap_count_nodes(size_t added, size_t *count) {
    *count += added;
    if (*count > TAP_MAX_NODES) {
        return tap_fail(TAP_UNSUPPORTED,
                        "with its bodies and functions, the model is past the limit of %d nodes; "
                        "split it, or export its loops as Loop",
                        TAP_MAX_NODES);
    }
    return NULL;
}
