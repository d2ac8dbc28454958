#include "session/overrides.h"

// A node goes wherever any of the user's nodes that it stands for must.
static void move_nodes(tap_graph *graph, const bool *is_moved) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->origin.count && node->duty == TAP_DUTY_NONE; i++) {
            node->duty = is_moved[node->origin.sources[i]->index] ? TAP_DUTY_MOVED : TAP_DUTY_NONE;
        }
        for (size_t b = 0; b < node->body_count; b++) {
            move_nodes(node->bodies[b], is_moved);
        }
    }
}

tap_status tap_apply_overrides(const tap_model *model, const tap_options *options,
                               tap_graph *graph) {
    if (!options->override_count) {
        return NULL;
    }
    const size_t count = tap_model_node_count(model);
    bool *is_moved = TAP_NEW(graph->arena, bool, count);
    TAP_CHECK_ALLOC(is_moved);
    tap_map by_name = {0};
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(
            tap_map_put_name(&by_name, graph->arena, tap_model_node(model, i)->name, &is_moved[i]));
    }
    for (size_t i = 0; i < options->override_count; i++) {
        const tap_override *override = &options->overrides[i];
        bool *found = tap_map_get_name(&by_name, override->name);
        TAP_REQUIRE(found,
                    "an override names node '%s', which the model does not have; 'tensortap "
                    "inspect' lists them",
                    override->name);
        *found = true;
    }
    move_nodes(graph, is_moved);
    return NULL;
}
