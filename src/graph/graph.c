#include "graph/graph.h"

#include <string.h>

tap_graph *tap_graph_create(tap_arena *arena) {
    tap_graph *graph = TAP_NEW(arena, tap_graph, 1);
    if (graph) {
        graph->arena = arena;
    }
    return graph;
}

tap_value *tap_graph_add_value(tap_graph *graph, const char *name) {
    return tap_graph_add_like(graph, &(tap_value){.name = name, .tensor.shape.rank = -1});
}

tap_value *tap_graph_add_like(tap_graph *graph, const tap_value *model) {
    tap_value *value = tap_arena_copy(graph->arena, model, sizeof *model);
    if (value) {
        value->producer = NULL;
        value->id = graph->value_count++;
        value->uses = 0;
        value->is_output = false;
    }
    return value;
}

tap_value *tap_graph_add_helper(tap_graph *graph, const tap_node *node, const char *role) {
    const char *name = tap_arena_format(graph->arena, "%s/%s", node->name, role);
    tap_value *value = name ? tap_graph_add_value(graph, name) : NULL;
    if (value) {
        value->is_helper = true;
    }
    return value;
}

tap_value *tap_graph_add_constant(tap_graph *graph, const tap_node *node, const char *role,
                                  tap_value_kind kind, tap_dtype dtype, const tap_shape *shape) {
    tap_value *value = tap_graph_add_helper(graph, node, role);
    if (!value) {
        return NULL;
    }
    value->kind = kind;
    value->tensor = tap_tensor_plain(dtype, shape);
    value->tensor.data = tap_arena_data(graph->arena, tap_tensor_bytes(&value->tensor));
    return value->tensor.data ? value : NULL;
}

tap_value *tap_graph_add_scalar(tap_graph *graph, const tap_node *node, const char *role,
                                tap_dtype dtype, double number) {
    tap_value *value =
        tap_graph_add_constant(graph, node, role, TAP_VALUE_WEIGHT, dtype, &(tap_shape){0});
    if (value) {
        tap_set_real(&value->tensor, 0, number);
    }
    return value;
}

tap_status tap_graph_add_input(tap_graph *graph, tap_value *value) {
    TAP_APPEND(graph->arena, graph->inputs, graph->input_count, value);
    return NULL;
}

tap_status tap_graph_add_output(tap_graph *graph, tap_value *value) {
    TAP_APPEND(graph->arena, graph->outputs, graph->output_count, value);
    value->uses++;
    value->is_output = true;
    return NULL;
}

// A copy of `pattern` that is not yet in the graph. One array holds its inputs and outputs.
static tap_node *allocate_node(tap_graph *graph, const tap_node *pattern) {
    tap_node *node = tap_arena_copy(graph->arena, pattern, sizeof *pattern);
    tap_value **values =
        TAP_NEW(graph->arena, tap_value *, pattern->input_count + pattern->output_count);
    if (!node || !values) {
        return NULL;
    }
    node->inputs = values;
    node->outputs = values + pattern->input_count;
    return node;
}

static void link_node(tap_graph *graph, tap_node *node, tap_node *before) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            node->inputs[i]->uses++;
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i]->producer = node;
    }
    node->id = graph->node_count++;
    node->next = before;
    node->previous = before ? before->previous : graph->last;
    *(node->previous ? &node->previous->next : &graph->first) = node;
    *(before ? &before->previous : &graph->last) = node;
}

tap_node *tap_graph_add_node(tap_graph *graph, const tap_node *pattern, tap_node *before) {
    tap_node *node = allocate_node(graph, pattern);
    if (!node) {
        return NULL;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        node->inputs[i] = pattern->inputs[i];
    }
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i] = pattern->outputs[i];
    }
    link_node(graph, node, before);
    return node;
}

static bool import_values(tap_graph *graph, tap_value *const *values, size_t count, tap_value **map,
                          tap_value **imported) {
    for (size_t i = 0; i < count; i++) {
        if (!values[i]) {
            continue;
        }
        tap_value **entry = &map[values[i]->id];
        *entry = *entry ? *entry : tap_graph_add_like(graph, values[i]);
        if (!*entry) {
            return false;
        }
        imported[i] = *entry;
    }
    return true;
}

tap_node *tap_graph_import_node(tap_graph *graph, const tap_node *node, tap_value **map) {
    tap_node *copy = allocate_node(graph, node);
    if (!copy || !import_values(graph, node->inputs, node->input_count, map, copy->inputs) ||
        !import_values(graph, node->outputs, node->output_count, map, copy->outputs)) {
        return NULL;
    }
    link_node(graph, copy, NULL);
    return copy;
}

void tap_graph_remove_node(tap_graph *graph, tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            node->inputs[i]->uses--;
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->producer == node) {
            node->outputs[i]->producer = NULL;
        }
    }
    // The node keeps its own links, so that a loop standing on it can go on.
    *(node->previous ? &node->previous->next : &graph->first) = node->next;
    *(node->next ? &node->next->previous : &graph->last) = node->previous;
}

void tap_node_set_input(tap_node *node, size_t index, tap_value *value) {
    if (node->inputs[index]) {
        node->inputs[index]->uses--;
    }
    if (value) {
        value->uses++;
    }
    node->inputs[index] = value;
}

bool tap_inputs_are_constant(const tap_node *node, size_t first) {
    for (size_t i = first; i < node->input_count; i++) {
        if (node->inputs[i] && !tap_is_constant(node->inputs[i])) {
            return false;
        }
    }
    return true;
}

size_t tap_node_own_input_count(const tap_node *node) {
    size_t count = node->input_count;
    for (size_t b = 0; b < node->body_count; b++) {
        count -= node->bodies[b]->capture_count;
    }
    return count;
}

const char *tap_body_path(tap_arena *arena, const char *node, const char *attribute) {
    return tap_arena_format(arena, "%s/%.*s/", node, (int)strcspn(attribute, "_"), attribute);
}
