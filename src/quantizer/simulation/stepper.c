#include "quantizer/simulation/stepper.h"

#include "plan/constraints.h"
#include "session/backends.h"

// A graph of one node.
typedef struct tap_step {
    tap_graph *graph;
    tap_program *program;
} step;

tap_status tap_stepper_open(tap_stepper *stepper, const tap_model *model, const tap_graph *graph,
                            tap_threads *threads) {
    const tap_options options = {sizeof options, .max_plans = 2, .shared_threads = threads};
    TAP_TRY(tap_runtime_open(&options, NULL, &stepper->runtime));
    stepper->runtime.placements =
        TAP_NEW(&stepper->arena, tap_placement, tap_model_node_count(model));
    stepper->steps = TAP_NEW(&stepper->arena, step, graph->node_count);
    TAP_CHECK_ALLOC(stepper->runtime.placements && stepper->steps);
    stepper->step_count = graph->node_count;
    return NULL;
}

void tap_stepper_close(tap_stepper *stepper) {
    tap_plan_cache_release(&stepper->cache);
    for (size_t i = 0; i < stepper->step_count; i++) {
        tap_program_release(stepper->steps[i].program);
    }
    tap_runtime_close(&stepper->runtime);
    tap_arena_release(&stepper->arena);
    *stepper = (tap_stepper){0};
}

static tap_status add_port(tap_graph *graph, const tap_value *like, tap_value **value) {
    *value = tap_graph_add_like(graph, like);
    TAP_CHECK_ALLOC(*value);
    (*value)->is_copy = false;
    if (!tap_is_constant(like)) {
        (*value)->tensor = (tap_tensor){.shape.rank = -1};
    }
    return NULL;
}

static tap_status make_step(tap_stepper *stepper, const tap_node *node, const tap_value *operands,
                            step *made) {
    tap_graph *graph = tap_graph_create(&stepper->arena);
    tap_value **ports =
        TAP_NEW(&stepper->arena, tap_value *, node->input_count + node->output_count);
    TAP_CHECK_ALLOC(graph && ports);
    tap_node copy = *node;
    copy.constraint = TAP_UNCONSTRAINED;
    copy.inputs = ports;
    copy.outputs = ports + node->input_count;
    for (size_t i = 0; i < node->input_count; i++) {
        TAP_TRY(node->inputs[i] ? add_port(graph, &operands[i], &ports[i]) : NULL);
        const bool varies = ports[i] && !tap_is_constant(ports[i]);
        TAP_TRY(varies ? tap_graph_add_input(graph, ports[i]) : NULL);
    }
    for (size_t i = 0; i < node->output_count; i++) {
        TAP_TRY(add_port(graph, node->outputs[i], &copy.outputs[i]));
        TAP_TRY(tap_graph_add_output(graph, copy.outputs[i]));
    }
    TAP_CHECK_ALLOC(tap_graph_add_node(graph, &copy, NULL));
    // The copy has bodies of its own.
    TAP_TRY(tap_graph_clone(graph, &stepper->arena, &made->graph));
    TAP_TRY(tap_assign_constraints(made->graph));
    return tap_program_create(&stepper->runtime, &stepper->cache, made->graph, &made->program);
}

tap_status tap_step(tap_stepper *stepper, const tap_node *node, const tap_value *operands,
                    tap_tensor *values) {
    step *own = &stepper->steps[node->id];
    TAP_TRY(own->program ? NULL : make_step(stepper, node, operands, own));
    for (size_t i = 0, at = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !tap_is_constant(&operands[i])) {
            own->graph->inputs[at++]->tensor = operands[i].tensor;
        }
    }
    stepper->runtime.trips = 0;
    TAP_TRY(tap_program_run(own->program, TAP_RUN_ALL));
    for (size_t i = 0; i < node->output_count; i++) {
        values[node->outputs[i]->id] = own->graph->outputs[i]->tensor;
    }
    return NULL;
}
