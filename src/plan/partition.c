#include "plan/partition.h"

#include <string.h>

#include "plan/facts/facts.h"
#include "plan/facts/find.h"
#include "plan/grouping.h"

void tap_reject(tap_backend *backend, const tap_node *node, const char *reason) {
    for (size_t i = 0; i < node->origin.count; i++) {
        // Left on the target, it lets the readers of a quantised result stay in fixed point.
        if (i && i + 1 == node->origin.count &&
            strcmp(node->origin.sources[i]->op, "DequantizeLinear") == 0) {
            break;
        }
        const char **rejection = &backend->rejections[node->origin.sources[i]->index];
        backend->rejection_count += !*rejection;
        *rejection = reason;
    }
}

// A node that is rejected at one shape may be accepted at another.
static void forget_rejections(tap_backend *backend, const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->origin.count; i++) {
            backend->rejections[node->origin.sources[i]->index] = NULL;
        }
    }
    backend->rejection_count = 0;
}

// A quantised tensor that passes from one of the target's partitions to another keeps its encoding.
// `made` holds, by outer value id, the outputs of the earlier ones.
static void hand_on_encodings(const tap_split_graph *subgraph, const tap_value **made) {
    for (size_t i = 0; i < subgraph->graph->input_count; i++) {
        const tap_value *source = made[subgraph->inputs[i]->id];
        if (source && source->tensor.storage.scale != 0 &&
            tap_dtype_is_float(source->tensor.dtype)) {
            subgraph->graph->inputs[i]->tensor.storage = source->tensor.storage;
        }
    }
    for (size_t i = 0; i < subgraph->graph->output_count; i++) {
        made[subgraph->outputs[i]->id] = subgraph->graph->outputs[i];
    }
}

// `count` is of those that compiled.
static tap_status try_compiling(tap_runtime *runtime, const tap_graph *graph, tap_arena *arena,
                                tap_partition **partitions, size_t *count) {
    tap_split_graph *subgraphs = NULL;
    size_t subgraph_count = 0;
    TAP_TRY(tap_group_nodes(runtime, graph, arena, &subgraphs, &subgraph_count));
    *partitions = TAP_NEW(arena, tap_partition, subgraph_count);
    const tap_value **made = TAP_NEW(graph->arena, const tap_value *, graph->value_count);
    TAP_CHECK_ALLOC(*partitions && made);
    for (; *count < subgraph_count; ++*count) {
        tap_partition *part = &(*partitions)[*count];
        part->subgraph = subgraphs[*count];
        part->backend = tap_backend_of(runtime, &part->subgraph);
        if (part->backend == runtime->target) {
            hand_on_encodings(&part->subgraph, made);
        }
        TAP_TRY(
            part->backend->type->compile(part->backend, part->subgraph.graph, &part->executable));
    }
    return NULL;
}

static void publish_storage(const tap_split_graph *subgraph) {
    for (size_t i = 0; i < subgraph->graph->output_count; i++) {
        subgraph->outputs[i]->tensor.storage = subgraph->graph->outputs[i]->tensor.storage;
    }
}

tap_status tap_compile_partitions(tap_runtime *runtime, tap_graph *graph, tap_arena *arena,
                                  tap_partition **partitions, size_t *count) {
    tap_backend *target = runtime->target;
    tap_status status = NULL;
    size_t rejected = 0;
    *count = 0;
    if (target != runtime->fallback) {
        TAP_TRY(tap_copy_weights_for_readers(graph));
        TAP_TRY(runtime->environment.options.no_workarounds ? NULL : tap_find_facts(graph, arena));
    }
    do {
        tap_status_free(status);
        rejected = target->rejection_count;
        status = try_compiling(runtime, graph, arena, partitions, count);
        if (status) {
            tap_release_partitions(*partitions, *count);
            *count = 0;
        }
    } while (status && tap_status_code(status) != TAP_DEVICE_FAILED &&
             target->rejection_count > rejected && !runtime->environment.options.no_fallback);
    if (target->rejection_count) {
        forget_rejections(target, graph);
    }
    for (size_t i = 0; i < *count; i++) {
        publish_storage(&(*partitions)[i].subgraph);
    }
    return status;
}

void tap_release_partitions(const tap_partition *partitions, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (partitions[i].backend->type->release) {
            partitions[i].backend->type->release(partitions[i].executable);
        }
    }
}
