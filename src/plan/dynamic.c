#include "plan/dynamic.h"

#include "plan/taps.h"

tap_status tap_dynamic_create(tap_runtime *runtime, const tap_split_graph *subgraph,
                              tap_dynamic **dynamic) {
    tap_arena *arena = subgraph->graph->arena;
    const tap_node *node = subgraph->graph->first;
    const size_t declared_count = node->body_count ? node->bodies[0]->output_count : 0;
    tap_dynamic *made = TAP_NEW(arena, tap_dynamic, 1);
    TAP_CHECK_ALLOC(made);
    *made = (tap_dynamic){
        .runtime = runtime,
        .subgraph = *subgraph,
        .slots = TAP_NEW(arena, tap_slot, subgraph->graph->value_count),
        .slices = TAP_NEW(arena, tap_slot, node->input_count),
        .bodies = TAP_NEW(arena, struct tap_program *, node->body_count),
        .declared = TAP_NEW(arena, tap_tensor, declared_count),
    };
    TAP_CHECK_ALLOC(made->slots && made->slices && made->bodies && made->declared);
    *dynamic = made;
    for (size_t i = 0; i < declared_count; i++) {
        made->declared[i] = node->bodies[0]->outputs[i]->tensor;
    }
    return NULL;
}

void tap_dynamic_release(tap_dynamic *dynamic) {
    if (!dynamic) {
        return;
    }
    for (size_t i = 0; i < dynamic->subgraph.graph->first->input_count; i++) {
        tap_slot_release(&dynamic->slices[i]);
    }
    for (size_t id = 0; id < dynamic->subgraph.graph->value_count; id++) {
        tap_slot_release(&dynamic->slots[id]);
    }
}

static tap_status evaluate(tap_dynamic *dynamic, const tap_node *node) {
    tap_environment *environment = &dynamic->runtime->environment;
    const double start = tap_start_timing(environment);
    TAP_TRY(tap_node_infer(node));
    for (size_t i = 0; i < node->output_count; i++) {
        TAP_TRY(tap_slot_claim(&dynamic->slots[node->outputs[i]->id], node->outputs[i]));
    }
    TAP_TRY(tap_node_evaluate(node, &environment->temporaries));
    tap_finish_timing(environment, start, node, "host", "reference");
    return NULL;
}

tap_status tap_dynamic_run(tap_dynamic *dynamic, tap_slot *outer_slots) {
    const tap_split_graph *subgraph = &dynamic->subgraph;
    const tap_node *node = subgraph->graph->first;
    for (size_t i = 0; i < subgraph->graph->input_count; i++) {
        tap_value *input = subgraph->graph->inputs[i];
        input->tensor = subgraph->inputs[i]->tensor;
        if (!tap_tensor_is_plain(&input->tensor)) {
            TAP_TRY(tap_slot_fill(&dynamic->slots[input->id], input, &input->tensor));
        }
    }
    tap_place(dynamic->runtime, node, (tap_placement){"host", "it runs between stages"});
    TAP_TRY(node->body_count ? tap_run_control(dynamic) : evaluate(dynamic, node));
    for (size_t i = 0; i < subgraph->graph->output_count; i++) {
        tap_value *outer = subgraph->outputs[i];
        tap_value *own = subgraph->graph->outputs[i];
        TAP_TRY(tap_slot_fill(&outer_slots[outer->id], outer, &own->tensor));
        own->tensor = outer->tensor;
    }
    return tap_emit_outputs(&dynamic->runtime->environment, node, "host");
}
