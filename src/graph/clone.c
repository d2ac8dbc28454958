#include "graph/graph.h"

static tap_status clone_bodies(tap_node *node, tap_arena *arena) {
    tap_graph **bodies = TAP_NEW(arena, tap_graph *, node->body_count);
    TAP_CHECK_ALLOC(bodies);
    for (size_t b = 0; b < node->body_count; b++) {
        TAP_TRY(tap_graph_clone(node->bodies[b], arena, &bodies[b]));
    }
    node->bodies = bodies;
    return NULL;
}

tap_status tap_graph_clone(const tap_graph *graph, tap_arena *arena, tap_graph **copy) {
    tap_graph *made = tap_graph_create(arena);
    tap_value **map = TAP_NEW(arena, tap_value *, graph->value_count);
    TAP_CHECK_ALLOC(made && map);
    made->capture_count = graph->capture_count;
    for (size_t i = 0; i < graph->input_count; i++) {
        tap_value *input = tap_graph_add_like(made, graph->inputs[i]);
        TAP_CHECK_ALLOC(input);
        map[graph->inputs[i]->id] = input;
        TAP_TRY(tap_graph_add_input(made, input));
    }
    TAP_EACH_NODE (node, graph) {
        tap_node *imported = tap_graph_import_node(made, node, map);
        TAP_CHECK_ALLOC(imported);
        if (node->body_count) {
            TAP_TRY(clone_bodies(imported, arena));
        }
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        TAP_TRY(tap_graph_add_output(made, map[graph->outputs[i]->id]));
    }
    *copy = made;
    return NULL;
}
