#include "session/aot.h"

#include <string.h>

#include "plan/constraints.h"
#include "plan/stages.h"
#include "plan/taps.h"

#define NOTHING_AHEAD "nothing can be built ahead, because "
#define WAY_OUT "run the model itself with --backend qnn"

tap_status tap_aot_start(tap_aot_planner *aot, const tap_model *model) {
    tap_arena *arena = &aot->runtime->planning_arena;
    tap_split_graph *subgraphs = NULL;
    size_t count = 0;
    TAP_TRY(
        tap_overridden_graph(model, 0, NULL, aot->runtime, arena, &(tap_edits){0}, &aot->graph));
    TAP_TRY(tap_assign_constraints(aot->graph));
    TAP_TRY(tap_cut_stages(aot->graph, &subgraphs, &count));
    const tap_graph *first = subgraphs[0].graph;
    if (first->first->op->flags & TAP_OP_DYNAMIC) {
        return tap_fail(TAP_UNSUPPORTED,
                        NOTHING_AHEAD "only running node '%s' (%s) tells the shapes; " WAY_OUT,
                        first->first->name, first->first->op->name);
    }
    aot->stage = (tap_stage){subgraphs[0], tap_find_keyed_inputs(first)};
    TAP_CHECK_ALLOC(aot->stage.is_keyed);
    return NULL;
}

bool tap_aot_needs_value(const tap_aot_planner *aot, size_t input) {
    const tap_split_graph *subgraph = &aot->stage.subgraph;
    for (size_t i = 0; i < subgraph->graph->input_count; i++) {
        if (subgraph->inputs[i] == aot->graph->inputs[input]) {
            return aot->stage.is_keyed[i];
        }
    }
    return false;
}

// One shape's work.
typedef struct build {
    tap_aot_planner *aot;
    tap_arena *arena;
    tap_static_stage planned;
    tap_variant *variant;
    tap_map given; // the names of what the graphs give, and of the known values
} build;

static bool is_on(const build *b, size_t source, const tap_backend *backend) {
    const char *placed = b->variant->placements[source].backend;
    return placed && strcmp(placed, backend->type->name) == 0;
}

static bool runs_on_cpu(const build *b, const tap_node *node) {
    return node->origin.count &&
           is_on(b, node->origin.sources[0]->index, b->aot->runtime->fallback);
}

static tap_status add_known(build *b, const tap_value *value, const tap_tensor *contents,
                            tap_layer layer) {
    const tap_prebuilt_tensor known = {value->name, "", *contents, .is_helper = value->is_helper,
                                       .layer = layer};
    TAP_APPEND(b->arena, b->variant->known.at, b->variant->known.count, known);
    return tap_map_put_name(&b->given, b->arena, value->name, b);
}

static tap_status note_arithmetic(build *b, const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        const tap_value *value = b->planned.values[node->outputs[i]->id];
        if (tap_is_constant(value) && !value->is_copy) {
            TAP_TRY(add_known(b, value, &value->tensor, tap_producer_layer(value, node, "host")));
        }
    }
    return NULL;
}

// A node may read only the type of a tensor that never leaves the NPU. A zero will do for that.
static tap_status note_types(build *b, const tap_node *node) {
    static const double zero = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        const tap_value *input = tap_has_input(node->op->type_inputs, i) ? node->inputs[i] : NULL;
        if (input && input->producer && !runs_on_cpu(b, input->producer) &&
            !tap_map_get_name(&b->given, input->name)) {
            const tap_dtype dtype = b->planned.values[input->id]->tensor.dtype;
            tap_tensor stand_in = tap_tensor_plain(dtype, &(tap_shape){0});
            stand_in.data = (void *)&zero;
            TAP_TRY(add_known(b, input, &stand_in, (tap_layer){input->name, "Constant"}));
        }
    }
    return NULL;
}

static tap_status note_nodes(build *b) {
    TAP_EACH_NODE (node, b->aot->stage.subgraph.graph) {
        for (size_t i = 0; i < node->origin.count; i++) {
            b->variant->is_exact[node->origin.sources[i]->index] =
                node->constraint == TAP_EXACT_ON_CPU || node->constraint == TAP_MOVED_TO_CPU;
        }
        TAP_TRY(note_arithmetic(b, node));
        TAP_TRY(runs_on_cpu(b, node) ? note_types(b, node) : NULL);
    }
    return NULL;
}

static tap_status add_graph(build *b, const tap_partition *partition) {
    tap_aot_planner *aot = b->aot;
    tap_prebuilt graph;
    TAP_TRY(partition->backend->type->serializer->describe(partition, !aot->shares_weights,
                                                           b->arena, &graph));
    TAP_APPEND(b->arena, b->variant->graphs, b->variant->graph_count, graph);
    TAP_APPEND(b->arena, aot->made, aot->made_count, partition);
    for (size_t i = 0; i < partition->subgraph.graph->output_count; i++) {
        TAP_TRY(tap_map_put_name(&b->given, b->arena, partition->subgraph.outputs[i]->name, b));
    }
    return NULL;
}

static tap_status explain_empty(const build *b) {
    const tap_onnx_model *source = b->aot->source;
    for (size_t i = 0; i < source->source_count; i++) {
        if (is_on(b, i, b->aot->runtime->fallback)) {
            return tap_fail(TAP_UNSUPPORTED,
                            NOTHING_AHEAD "no node of known shape can run on the NPU ('%s' cannot "
                                          "because %s); " WAY_OUT,
                            source->sources[i]->name, b->variant->placements[i].reason);
        }
    }
    return tap_fail(TAP_UNSUPPORTED,
                    NOTHING_AHEAD "all that the input shapes decide is shape arithmetic; " WAY_OUT);
}

tap_status tap_aot_build(tap_aot_planner *aot, const tap_tensor *const *inputs,
                         tap_variant *variant) {
    tap_runtime *runtime = aot->runtime;
    build b = {aot, &runtime->planning_arena, .variant = variant};
    variant->placements = TAP_NEW(b.arena, tap_placement, aot->source->source_count);
    variant->is_exact = TAP_NEW(b.arena, bool, aot->source->source_count);
    TAP_CHECK_ALLOC(variant->placements && variant->is_exact);
    runtime->placements = variant->placements;
    for (size_t i = 0; i < aot->graph->input_count; i++) {
        aot->graph->inputs[i]->tensor = *inputs[i];
    }
    tap_partition *partitions = NULL;
    size_t count = 0;
    TAP_TRY(tap_specialize(runtime, &aot->stage, b.arena, &b.planned));
    TAP_TRY(tap_compile_partitions(runtime, b.planned.graph, b.arena, &partitions, &count));
    tap_status status = NULL;
    for (size_t i = 0; i < count && !status; i++) {
        status = partitions[i].backend == runtime->target ? add_graph(&b, &partitions[i]) : NULL;
    }
    tap_release_partitions(partitions, count);
    TAP_TRY(status);
    return variant->graph_count ? note_nodes(&b) : explain_empty(&b);
}

typedef struct shared_context {
    tap_prebuilt *first;
    const tap_partition **partitions;
    size_t count;
} shared_context;

// Every shape's graphs are cut at the same weights, so they fill the contexts alike.
tap_status tap_aot_share_weights(tap_aot_planner *aot, tap_variant *variants, size_t count) {
    tap_runtime *runtime = aot->runtime;
    tap_arena *arena = &runtime->planning_arena;
    const size_t most_bytes = (size_t)runtime->environment.options.max_context_mb << 20;
    shared_context *contexts = TAP_NEW(arena, shared_context, aot->made_count + 1);
    TAP_CHECK_ALLOC(contexts);
    const tap_partition **next = aot->made;
    for (tap_variant *v = variants; v < variants + count; v++) {
        shared_context *context = contexts;
        for (size_t i = 0, bytes = 0; i < v->graph_count; bytes += v->graphs[i++].weight_bytes) {
            if (bytes && bytes + v->graphs[i].weight_bytes > most_bytes) {
                context++;
                bytes = 0;
            }
            const tap_partition *partition = *next++;
            context->first = context->first ? context->first : &v->graphs[i];
            TAP_APPEND(arena, context->partitions, context->count, partition);
        }
    }
    for (const shared_context *each = contexts; each->first; each++) {
        TAP_TRY(runtime->target->type->serializer->share_weights(
            runtime->target, each->partitions, each->count, arena, &each->first->binary));
    }
    return NULL;
}
