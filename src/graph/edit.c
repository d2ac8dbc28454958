#include "graph/edit.h"

static bool is_unused(const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->uses) {
            return false;
        }
    }
    return true;
}

tap_status tap_node_absorb(tap_graph *graph, tap_node *node, const tap_node *absorbed) {
    tap_origin *into = &node->origin;
    const tap_origin other = absorbed->origin;
    const tap_source **merged =
        TAP_NEW(graph->arena, const tap_source *, into->count + other.count);
    TAP_CHECK_ALLOC(merged);
    size_t count = 0;
    for (size_t a = 0, b = 0; a < into->count || b < other.count; count++) {
        const size_t next_a = a < into->count ? into->sources[a]->index : SIZE_MAX;
        const size_t next_b = b < other.count ? other.sources[b]->index : SIZE_MAX;
        merged[count] = next_a <= next_b ? into->sources[a] : other.sources[b];
        a += next_a <= next_b;
        b += next_b <= next_a;
    }
    *into = (tap_origin){merged, count};
    node->constraint =
        absorbed->constraint == TAP_MOVED_TO_CPU && node->constraint == TAP_UNCONSTRAINED
            ? TAP_MOVED_TO_CPU
            : node->constraint;
    return NULL;
}

// The recursion is only as deep as the pattern that was matched, whose inputs stay in use.
tap_status tap_graph_remove_unused(tap_graph *graph, tap_value *const *values, size_t count,
                                   tap_node *heir) {
    for (size_t i = 0; i < count; i++) {
        tap_node *producer = values[i] ? values[i]->producer : NULL;
        if (producer && is_unused(producer)) {
            TAP_TRY(heir ? tap_node_absorb(graph, heir, producer) : NULL);
            tap_graph_remove_node(graph, producer);
            TAP_TRY(tap_graph_remove_unused(graph, producer->inputs, producer->input_count, heir));
        }
    }
    return NULL;
}

void tap_graph_prune(tap_graph *graph) {
    for (tap_node *node = graph->last; node; node = node->previous) {
        if (is_unused(node)) {
            tap_graph_remove_node(graph, node);
        }
    }
}

tap_node *tap_private_producer(const tap_value *value, const tap_op *op) {
    const bool is_private = value && value->uses == 1 && value->producer;
    return is_private && value->producer->op == op ? value->producer : NULL;
}
