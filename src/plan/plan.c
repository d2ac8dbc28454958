#include "plan/plan.h"

#include <stdlib.h>

#include "plan/memory.h"
#include "plan/partition.h"
#include "plan/resize.h"
#include "plan/taps.h"

struct tap_plan {
    tap_arena arena;
    tap_static_stage stage;
    tap_partition *partitions;
    size_t partition_count;
    tap_lifetime *lifetimes; // by value id, and then the partitions' rooms
    tap_resizer *resizer;    // NULL for most
    size_t scratch_bytes;
    size_t crossing_bytes; // from one partition to another
};

static tap_status keep_values(tap_graph *kept, tap_value **map, tap_value **values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tap_value **entry = &map[values[i]->id];
        *entry = *entry ? *entry : tap_graph_add_like(kept, values[i]);
        TAP_CHECK_ALLOC(*entry);
        (*entry)->is_output = values[i]->is_output;
        values[i] = *entry;
    }
    return NULL;
}

// Most of the static graph is shape arithmetic, or has been copied into the partitions. Only its
// edges move from the planning arena to the plan, which keeps plans small and quick to make.
static tap_status keep_edges(tap_plan *plan, const tap_graph *original) {
    tap_static_stage *stage = &plan->stage;
    tap_value **map = TAP_NEW(stage->graph->arena, tap_value *, stage->graph->value_count);
    tap_graph *kept = stage->graph = tap_graph_create(&plan->arena);
    TAP_CHECK_ALLOC(map && kept);
    TAP_TRY(keep_values(kept, map, stage->inputs, original->input_count));
    TAP_TRY(keep_values(kept, map, stage->outputs, original->output_count));
    for (size_t p = 0; p < plan->partition_count; p++) {
        const tap_split_graph *subgraph = &plan->partitions[p].subgraph;
        TAP_TRY(keep_values(kept, map, subgraph->inputs, subgraph->graph->input_count));
        TAP_TRY(keep_values(kept, map, subgraph->outputs, subgraph->graph->output_count));
    }
    for (size_t i = 0; i < stage->shown_count; i++) {
        stage->shown[i] = tap_graph_import_node(kept, stage->shown[i], map);
        TAP_CHECK_ALLOC(stage->shown[i]);
    }
    return NULL;
}

static tap_status place_values(tap_plan *plan, tap_arena *scratch) {
    size_t count = plan->stage.graph->value_count;
    for (size_t p = 0; p < plan->partition_count; p++) {
        count += 1 + plan->partitions[p].subgraph.graph->input_count;
    }
    plan->lifetimes =
        plan->lifetimes ? plan->lifetimes : TAP_NEW(&plan->arena, tap_lifetime, count);
    TAP_CHECK_ALLOC(plan->lifetimes);
    tap_lifetime *room = plan->lifetimes + plan->stage.graph->value_count;
    for (size_t p = 0; p < plan->partition_count; p++) {
        tap_partition *part = &plan->partitions[p];
        const tap_graph *graph = part->subgraph.graph;
        part->rooms = room;
        *room++ = (tap_lifetime){part->executable->scratch_bytes, p, p};
        for (size_t i = 0; i < graph->input_count; i++) {
            *room++ = (tap_lifetime){tap_tensor_bytes(&graph->inputs[i]->tensor), p, p};
            plan->lifetimes[part->subgraph.inputs[i]->id].last = p;
        }
        for (size_t i = 0; i < graph->output_count; i++) {
            const tap_value *value = part->subgraph.outputs[i];
            const size_t bytes = value->is_output ? 0 : tap_tensor_bytes(&value->tensor);
            plan->lifetimes[value->id] = (tap_lifetime){bytes, p, p};
            plan->crossing_bytes += bytes;
        }
    }
    return tap_plan_memory(plan->lifetimes, count, plan->partition_count, scratch,
                           &plan->scratch_bytes);
}

static tap_status add_coverage(tap_plan *plan, const tap_runtime *runtime) {
    for (size_t p = 0; runtime->target != runtime->fallback && p < plan->partition_count; p++) {
        tap_partition *part = &plan->partitions[p];
        const tap_graph *graph = part->subgraph.graph;
        if (part->backend == runtime->target) {
            part->coverage =
                TAP_NEW(&plan->arena, tap_coverage, graph->input_count + graph->output_count);
            TAP_CHECK_ALLOC(part->coverage);
        }
    }
    return NULL;
}

static tap_status build(tap_plan *plan, tap_runtime *runtime, const tap_stage *stage) {
    TAP_TRY(tap_specialize(runtime, stage, &plan->arena, &plan->stage));
    TAP_TRY(tap_compile_partitions(runtime, plan->stage.graph, &plan->arena, &plan->partitions,
                                   &plan->partition_count));
    if (plan->partition_count == 1) {
        TAP_TRY(tap_resizer_create(stage, &plan->stage, plan->partitions, &plan->arena,
                                   &plan->resizer));
    }
    TAP_TRY(keep_edges(plan, stage->subgraph.graph));
    TAP_TRY(add_coverage(plan, runtime));
    return place_values(plan, &runtime->planning_arena);
}

tap_status tap_plan_create(tap_runtime *runtime, const tap_stage *stage, tap_plan **plan) {
    tap_plan *made = calloc(1, sizeof *made);
    TAP_CHECK_ALLOC(made);
    tap_status status = build(made, runtime, stage);
    tap_arena_reset(&runtime->planning_arena);
    if (status) {
        tap_plan_free(made);
        return status;
    }
    *plan = made;
    return NULL;
}

tap_status tap_plan_resize(tap_plan *plan, tap_runtime *runtime, const tap_stage *stage,
                           bool *is_resized) {
    *is_resized = false;
    if (!plan->resizer) {
        return NULL;
    }
    tap_status status = tap_resize(plan->resizer, runtime, stage, plan->stage.outputs, is_resized);
    status = status || !*is_resized ? status : place_values(plan, &runtime->planning_arena);
    tap_arena_reset(&runtime->planning_arena);
    return status;
}

void tap_plan_free(tap_plan *plan) {
    if (!plan) {
        return;
    }
    tap_release_partitions(plan->partitions, plan->partition_count);
    tap_arena_release(&plan->arena);
    free(plan);
}

size_t tap_plan_bytes(const tap_plan *plan) {
    size_t bytes = plan->arena.capacity;
    for (size_t p = 0; p < plan->partition_count; p++) {
        bytes += plan->partitions[p].executable->retained_bytes;
    }
    return bytes;
}

static tap_status give_input(const tap_partition *part, size_t index, tap_runtime *runtime) {
    const tap_tensor *given = &part->subgraph.inputs[index]->tensor;
    tap_value *input = part->subgraph.graph->inputs[index];
    if (part->coverage) {
        TAP_TRY(tap_watch_input(&runtime->watch, input, given, &part->coverage[index]));
    }
    input->tensor.data = given->data;
    if (tap_tensor_is_stored_as(given, &input->tensor.storage)) {
        return NULL;
    }
    input->tensor.data = (char *)runtime->scratch.data + part->rooms[1 + index].offset;
    return tap_tensor_copy(given, &input->tensor);
}

static tap_status run_partition(const tap_plan *plan, const tap_partition *part,
                                tap_runtime *runtime) {
    const tap_graph *graph = part->subgraph.graph;
    char *scratch = runtime->scratch.data;
    for (size_t i = 0; i < graph->input_count; i++) {
        TAP_TRY_IN(give_input(part, i, runtime), "cannot give tensor '%s' to %s",
                   part->subgraph.inputs[i]->name, part->backend->type->name);
    }
    for (size_t i = 0; i < graph->output_count; i++) {
        tap_value *value = part->subgraph.outputs[i];
        if (!value->is_output) {
            value->tensor.data = scratch + plan->lifetimes[value->id].offset;
        }
        graph->outputs[i]->tensor.data = value->tensor.data;
    }
    TAP_TRY(part->backend->type->run(part->executable, scratch + part->rooms[0].offset));
    for (size_t i = 0; part->coverage && i < graph->output_count; i++) {
        tap_watch_output(&runtime->watch, &graph->outputs[i]->tensor,
                         &part->coverage[graph->input_count + i]);
    }
    return NULL;
}

// The memory that the plan's tensors cross to the target in: shared with it, if it has such.
static const tap_allocator *allocator_of(const tap_plan *plan) {
    for (size_t p = 0; p < plan->partition_count; p++) {
        if (plan->partitions[p].backend->allocator) {
            return plan->partitions[p].backend->allocator;
        }
    }
    return NULL;
}

static tap_status bind(const tap_plan *plan, const tap_split_graph *outer, tap_slot *slots) {
    const tap_static_stage *own = &plan->stage;
    for (size_t i = 0; i < outer->graph->input_count; i++) {
        if (!tap_is_constant(own->inputs[i])) {
            own->inputs[i]->tensor = outer->inputs[i]->tensor;
        }
    }
    for (size_t i = 0; i < outer->graph->output_count; i++) {
        tap_value *result = outer->outputs[i];
        result->tensor = own->outputs[i]->tensor;
        if (!slots[result->id].buffer.data) {
            slots[result->id].buffer.allocator = allocator_of(plan);
        }
        TAP_TRY(tap_slot_claim(&slots[result->id], result));
        if (tap_is_constant(own->outputs[i])) {
            // Copied, because the plan may leave the cache while its result is still needed.
            TAP_TRY(tap_tensor_copy(&own->outputs[i]->tensor, &result->tensor));
        } else {
            own->outputs[i]->tensor.data = result->tensor.data;
        }
    }
    return NULL;
}

tap_status tap_plan_run(tap_plan *plan, tap_runtime *runtime, const tap_stage *stage,
                        tap_slot *slots) {
    TAP_TRY(tap_buffer_reserve(&runtime->scratch, plan->scratch_bytes, 0));
    TAP_TRY(bind(plan, &stage->subgraph, slots));
    for (size_t i = 0; i < plan->stage.shown_count; i++) {
        TAP_TRY(tap_emit_outputs(&runtime->environment, plan->stage.shown[i], "host"));
    }
    for (size_t p = 0; p < plan->partition_count; p++) {
        TAP_TRY(run_partition(plan, &plan->partitions[p], runtime));
    }
    runtime->partitions += plan->partition_count;
    runtime->crossing_bytes += plan->crossing_bytes;
    return NULL;
}
