#include "plan/timings.h"

#include "ops/op.h"

typedef struct entry {
    const char *identity[4];
    size_t index;
} entry;

static tap_shape shape_of(const tap_tensor *tensor) {
    return tensor ? tensor->shape : (tap_shape){-1};
}

tap_timing tap_timing_of(const tap_node *node, const char *backend, const char *kernel) {
    if (!node) {
        return (tap_timing){{"", "", backend}, kernel, .inputs = {{-1}, {-1}}, .output = {-1}};
    }
    return (tap_timing){
        {node->name, tap_node_op_name(node), backend, node->origin.sources, node->origin.count},
        kernel,
        .flops = node->op->flops ? node->op->flops(node) : 0,
        .inputs = {shape_of(tap_optional_input(node, 0)), shape_of(tap_optional_input(node, 1))},
        .output = shape_of(tap_optional_output(node, 0)),
    };
}

static tap_status add(tap_timings *timings, tap_timing timing) {
    tap_layer *layer = &timing.layer;
    const entry wanted = {{layer->name, layer->op, layer->backend, timing.kernel}, timings->count};
    const entry *found = tap_map_get(&timings->by_identity, &wanted, sizeof wanted.identity);
    if (found) {
        timings->at[found->index].seconds += timing.seconds;
        timings->at[found->index].flops += timing.flops;
        return NULL;
    }
    // The list belongs to a plan, which may leave the cache before the run ends.
    layer->sources = tap_arena_copy(&timings->arena, layer->sources,
                                    layer->source_count * sizeof(const tap_source *));
    entry *made = tap_arena_copy(&timings->arena, &wanted, sizeof wanted);
    TAP_CHECK_ALLOC(layer->sources && made);
    TAP_APPEND(&timings->arena, timings->at, timings->count, timing);
    return tap_map_put(&timings->by_identity, &timings->arena, made, sizeof made->identity, made);
}

void tap_timings_add(tap_timings *timings, const tap_timing *timing) {
    tap_status status = add(timings, *timing);
    timings->is_short_of_memory |= tap_dismiss(&status, TAP_OUT_OF_MEMORY);
}

void tap_timings_clear(tap_timings *timings) {
    tap_arena_reset(&timings->arena);
    *timings = (tap_timings){timings->is_on, .arena = timings->arena};
}
