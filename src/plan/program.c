#include "plan/program.h"

#include "plan/dynamic.h"
#include "plan/in_place.h"
#include "plan/stages.h"

// A stage or, if `dynamic` is set, one dynamic node.
typedef struct phase {
    tap_stage stage;
    tap_plan_shelf shelf;
    tap_dynamic *dynamic;
} phase;

struct tap_program {
    tap_runtime *runtime;
    tap_plan_cache *cache;
    tap_graph *graph;
    tap_slot *slots; // by value id
    phase *phases;
    size_t phase_count;
    const tap_value **updated; // by output: the input that it may overwrite, or NULL
};

static size_t body_count(const phase *p) {
    return p->dynamic ? p->dynamic->subgraph.graph->first->body_count : 0;
}

static tap_status create_dynamic(const tap_program *program, phase *p) {
    TAP_TRY(tap_dynamic_create(program->runtime, &p->stage.subgraph, &p->dynamic));
    p->dynamic->run_body = tap_program_run;
    for (size_t b = 0; b < body_count(p); b++) {
        TAP_TRY(tap_program_create(program->runtime, program->cache,
                                   p->stage.subgraph.graph->first->bodies[b],
                                   &p->dynamic->bodies[b]));
    }
    return NULL;
}

tap_status tap_program_create(tap_runtime *runtime, tap_plan_cache *cache, tap_graph *graph,
                              tap_program **program) {
    tap_split_graph *subgraphs = NULL;
    size_t count = 0;
    TAP_TRY(tap_cut_stages(graph, &subgraphs, &count));
    tap_program *made = TAP_NEW(graph->arena, tap_program, 1);
    tap_slot *slots = TAP_NEW(graph->arena, tap_slot, graph->value_count);
    phase *phases = TAP_NEW(graph->arena, phase, count);
    TAP_CHECK_ALLOC(made && slots && phases);
    *made = (tap_program){runtime, cache, graph, slots, phases, count};
    *program = made;
    TAP_TRY(tap_find_updated_inputs(graph, &made->updated));
    for (size_t i = 0; i < count; i++) {
        phases[i].stage.subgraph = subgraphs[i];
        if (subgraphs[i].graph->first->op->flags & TAP_OP_DYNAMIC) {
            TAP_TRY(create_dynamic(made, &phases[i]));
        } else {
            phases[i].stage.is_keyed = tap_find_keyed_inputs(subgraphs[i].graph);
            TAP_CHECK_ALLOC(phases[i].stage.is_keyed);
        }
    }
    return NULL;
}

void tap_program_release(tap_program *program) {
    if (!program) {
        return;
    }
    for (size_t i = 0; i < program->phase_count; i++) {
        const phase *p = &program->phases[i];
        for (size_t b = 0, end = body_count(p); b < end; b++) {
            tap_program_release(p->dynamic->bodies[b]);
        }
        tap_dynamic_release(p->dynamic);
    }
    for (size_t id = 0; id < program->graph->value_count; id++) {
        tap_slot_release(&program->slots[id]);
    }
}

size_t tap_program_stage_count(const tap_program *program) {
    size_t count = 0;
    for (size_t i = 0; i < program->phase_count; i++) {
        const phase *p = &program->phases[i];
        count += !p->dynamic;
        for (size_t b = 0; p->dynamic && b < body_count(p); b++) {
            count += tap_program_stage_count(p->dynamic->bodies[b]);
        }
    }
    return count;
}

void tap_program_offer(tap_program *program, size_t output, const tap_tensor *tensor) {
    const tap_value *input = program->updated[output];
    // An accelerator may write its outputs in any order.
    const bool is_on_host = program->runtime->target == program->runtime->fallback;
    const bool is_safe =
        tensor && input && is_on_host && tap_is_only_input_in(program->graph, input, tensor);
    program->slots[program->graph->outputs[output]->id].offered = is_safe ? tensor : NULL;
}

// Gives the stage's outputs their types and shapes, and no data.
static tap_status infer_stage(tap_runtime *runtime, const tap_stage *stage) {
    tap_static_stage inferred;
    tap_status status = tap_specialize(runtime, stage, &runtime->planning_arena, &inferred);
    for (size_t i = 0; !status && i < stage->subgraph.graph->output_count; i++) {
        const tap_tensor *result = &inferred.outputs[i]->tensor;
        stage->subgraph.outputs[i]->tensor = tap_tensor_plain(result->dtype, &result->shape);
    }
    tap_arena_reset(&runtime->planning_arena);
    return status;
}

static tap_status run_stage(tap_program *program, phase *p, tap_extent extent, bool is_last) {
    if (is_last && extent == TAP_INFER_LAST_STAGE) {
        return infer_stage(program->runtime, &p->stage);
    }
    tap_plan *plan = NULL;
    TAP_TRY(tap_plan_cache_get(program->cache, &p->shelf, program->runtime, &p->stage, &plan));
    if (is_last && extent == TAP_PLAN_LAST_STAGE) {
        return NULL;
    }
    tap_status status = tap_plan_run(plan, program->runtime, &p->stage, program->slots);
    // The inputs may be made up, as an index into an empty tensor is, and only shapes are wanted.
    if (extent == TAP_INFER_LAST_STAGE && tap_dismiss(&status, TAP_INVALID)) {
        for (size_t i = 0; i < p->stage.subgraph.graph->output_count; i++) {
            tap_tensor_clear(&p->stage.subgraph.outputs[i]->tensor);
        }
    }
    return status;
}

tap_status tap_program_run(tap_program *program, tap_extent extent) {
    for (size_t i = 0; i < program->graph->output_count; i++) {
        tap_slot_protect(&program->slots[program->graph->outputs[i]->id], program->graph);
    }
    for (size_t i = 0; i < program->phase_count; i++) {
        phase *p = &program->phases[i];
        const bool is_last = i + 1 == program->phase_count;
        TAP_TRY(p->dynamic ? tap_dynamic_run(p->dynamic, program->slots)
                           : run_stage(program, p, extent, is_last));
    }
    return NULL;
}
