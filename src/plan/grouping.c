// Even groups run on the fallback and odd ones on the target. Each node joins the earliest group
// of its own kind that its inputs allow.

#include "plan/grouping.h"

static const char *find_refusal(const tap_runtime *runtime, const tap_node *node) {
    if (runtime->target == runtime->fallback) {
        return NULL;
    }
    if (node->duty == TAP_DUTY_EXACT) {
        return "a later shape depends on its exact result";
    }
    for (size_t i = 0; i < node->origin.count; i++) {
        const char *rejection = runtime->target->rejections[node->origin.sources[i]->index];
        if (rejection) {
            return rejection;
        }
    }
    return runtime->target->type->refuses(runtime->target, node);
}

tap_backend *tap_backend_of(const tap_runtime *runtime, const tap_piece *piece) {
    return piece->group % 2 ? runtime->target : runtime->fallback;
}

tap_status tap_group_nodes(tap_runtime *runtime, const tap_graph *graph, tap_arena *arena,
                           tap_piece **pieces, size_t *count) {
    size_t *groups = TAP_NEW(graph->arena, size_t, graph->node_count);
    TAP_CHECK_ALLOC(groups);
    size_t group_count = 0;
    TAP_EACH_NODE (node, graph) {
        const char *refusal = find_refusal(runtime, node);
        if (refusal && runtime->environment.options.no_fallback) {
            return tap_node_blame(node, tap_fail(TAP_BACKEND_FAILED,
                                                 "it cannot run on %s because %s; allow fallback "
                                                 "to run it on the CPU",
                                                 runtime->target->type->name, refusal));
        }
        size_t group = 0;
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i] && node->inputs[i]->producer) {
                group = tap_max_size(group, groups[node->inputs[i]->producer->id]);
            }
        }
        groups[node->id] = group + (group % 2 != !refusal);
        group_count = tap_max_size(group_count, groups[node->id] + 1);
        const tap_backend *backend = refusal ? runtime->fallback : runtime->target;
        tap_place(runtime, node,
                  (tap_placement){backend->type->name, refusal ? refusal : "", refusal != NULL});
    }
    return tap_graph_split(graph, groups, group_count, arena, pieces, count);
}
