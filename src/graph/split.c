#include "graph/split.h"

typedef struct splitter {
    const tap_graph *whole;
    tap_arena *arena;
    const size_t *groups;
    const tap_node **next_in_group; // by node id
    bool *leaves_its_group;         // by value id
    tap_value **map;                // by value id; holds the current subgraph's values only
} splitter;

static void find_crossings(splitter *s) {
    TAP_EACH_NODE (node, s->whole) {
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_value *input = node->inputs[i];
            if (input && input->producer && s->groups[input->producer->id] != s->groups[node->id]) {
                s->leaves_its_group[input->id] = true;
            }
        }
    }
}

static tap_status add_inputs(splitter *s, tap_split_graph *subgraph, const tap_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        tap_value *outer = node->inputs[i];
        if (!outer || s->map[outer->id] || tap_is_constant(outer)) {
            continue;
        }
        tap_value *inner = tap_graph_add_like(subgraph->graph, outer);
        TAP_CHECK_ALLOC(inner);
        s->map[outer->id] = inner;
        size_t count = subgraph->graph->input_count;
        TAP_APPEND(s->arena, subgraph->inputs, count, outer);
        TAP_TRY(tap_graph_add_input(subgraph->graph, inner));
    }
    return NULL;
}

static tap_status add_outputs(splitter *s, tap_split_graph *subgraph, const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        tap_value *outer = node->outputs[i];
        if (outer->is_output || s->leaves_its_group[outer->id]) {
            size_t count = subgraph->graph->output_count;
            TAP_APPEND(s->arena, subgraph->outputs, count, outer);
            TAP_TRY(tap_graph_add_output(subgraph->graph, s->map[outer->id]));
        }
    }
    return NULL;
}

static void forget(splitter *s, tap_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (values[i]) {
            s->map[values[i]->id] = NULL;
        }
    }
}

static tap_status build_subgraph(splitter *s, const tap_node *first, tap_split_graph *subgraph) {
    subgraph->group = s->groups[first->id];
    subgraph->graph = tap_graph_create(s->arena);
    TAP_CHECK_ALLOC(subgraph->graph);
    for (const tap_node *node = first; node; node = s->next_in_group[node->id]) {
        TAP_TRY(add_inputs(s, subgraph, node));
        TAP_CHECK_ALLOC(tap_graph_import_node(subgraph->graph, node, s->map));
        TAP_TRY(add_outputs(s, subgraph, node));
    }
    for (const tap_node *node = first; node; node = s->next_in_group[node->id]) {
        forget(s, node->inputs, node->input_count);
        forget(s, node->outputs, node->output_count);
    }
    return NULL;
}

tap_status tap_graph_split(const tap_graph *graph, const size_t *groups, size_t group_count,
                           tap_arena *arena, tap_split_graph **subgraphs, size_t *count) {
    splitter s = {
        .whole = graph,
        .arena = arena,
        .groups = groups,
        .next_in_group = TAP_NEW(graph->arena, const tap_node *, graph->node_count),
        .leaves_its_group = TAP_NEW(graph->arena, bool, graph->value_count),
        .map = TAP_NEW(graph->arena, tap_value *, graph->value_count),
    };
    const tap_node **firsts = TAP_NEW(graph->arena, const tap_node *, group_count);
    *subgraphs = TAP_NEW(arena, tap_split_graph, group_count);
    *count = 0;
    TAP_CHECK_ALLOC(s.next_in_group && s.leaves_its_group && s.map && firsts && *subgraphs);

    find_crossings(&s);
    for (const tap_node *node = graph->last; node; node = node->previous) {
        s.next_in_group[node->id] = firsts[groups[node->id]];
        firsts[groups[node->id]] = node;
    }
    for (size_t group = 0; group < group_count; group++) {
        if (firsts[group]) {
            TAP_TRY(build_subgraph(&s, firsts[group], &(*subgraphs)[(*count)++]));
        }
    }
    return NULL;
}
