// Each node gets a level. Stage L holds the nodes of level L, and that level's dynamic nodes
// follow.

#include "plan/stages.h"

#include "ops/quantized/linear.h"
#include "plan/constraints.h"

static bool is_dynamic(const tap_node *node) {
    return node->op->flags & TAP_OP_DYNAMIC;
}

// Returns the number of levels.
static size_t assign_earliest(const tap_graph *graph, size_t *levels) {
    size_t count = 1;
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            const tap_node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;
            if (producer) {
                const bool must_wait =
                    is_dynamic(producer) ||
                    (tap_plans_with_value(node, i) && producer->constraint != TAP_ON_HOST);
                levels[node->id] = tap_max_size(levels[node->id], levels[producer->id] + must_wait);
            }
        }
        count = tap_max_size(count, levels[node->id] + 1);
    }
    return count;
}

// Shape arithmetic moves to the first stage that uses it, which keeps its inputs out of the keys
// of earlier stages. Shape itself stays, so that a large tensor need not outlive its stage. A
// quantised weight moves too, since only beside its reader is it a weight.
static void delay_arithmetic(const tap_graph *graph, size_t *levels, size_t *first_use) {
    for (size_t id = 0; id < graph->node_count; id++) {
        first_use[id] = SIZE_MAX;
    }
    for (const tap_node *node = graph->last; node; node = node->previous) {
        const bool moves = node->constraint == TAP_ON_HOST
                               ? !(node->op->flags & TAP_OP_READS_SHAPE)
                               : tap_is_dequantized_constant(node->outputs[0]);
        if (moves && first_use[node->id] != SIZE_MAX) {
            levels[node->id] = first_use[node->id];
        }
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && node->inputs[i]->producer) {
                size_t *use = &first_use[node->inputs[i]->producer->id];
                const bool waits = node->inputs[i]->producer->constraint != TAP_ON_HOST &&
                                   tap_plans_with_value(node, i);
                *use = tap_min_size(*use, levels[node->id] - waits);
            }
        }
    }
}

tap_status tap_cut_stages(const tap_graph *graph, tap_split_graph **subgraphs, size_t *count) {
    size_t *levels = TAP_NEW(graph->arena, size_t, graph->node_count);
    size_t *groups = TAP_NEW(graph->arena, size_t, graph->node_count);
    TAP_CHECK_ALLOC(levels && groups);
    const size_t level_count = assign_earliest(graph, levels);
    delay_arithmetic(graph, levels, groups);

    size_t *first_groups = TAP_NEW(graph->arena, size_t, level_count + 1);
    TAP_CHECK_ALLOC(first_groups);
    TAP_EACH_NODE (node, graph) {
        groups[node->id] = is_dynamic(node) ? ++first_groups[levels[node->id] + 1] : 0;
    }
    for (size_t level = 0; level < level_count; level++) {
        first_groups[level + 1] += first_groups[level] + 1;
    }
    TAP_EACH_NODE (node, graph) {
        groups[node->id] += first_groups[levels[node->id]];
    }
    return tap_graph_split(graph, groups, first_groups[level_count], graph->arena, subgraphs,
                           count);
}

bool *tap_find_keyed_inputs(const tap_graph *stage) {
    bool *by_id = TAP_NEW(stage->arena, bool, stage->value_count);
    bool *is_keyed = TAP_NEW(stage->arena, bool, stage->input_count);
    if (!by_id || !is_keyed) {
        return NULL;
    }
    TAP_EACH_NODE (node, stage) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && tap_plans_with_value(node, i)) {
                by_id[node->inputs[i]->id] = true;
            }
        }
    }
    for (size_t i = 0; i < stage->input_count; i++) {
        is_keyed[i] = by_id[stage->inputs[i]->id];
    }
    return is_keyed;
}
