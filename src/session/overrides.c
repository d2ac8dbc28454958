#include "session/overrides.h"

#include "ops/quantized/weights.h"
#include "passes/passes.h"
#include "session/backends.h"
#include "session/fixed.h"

// A node goes wherever any of the user's nodes that it stands for must.
static void move_nodes(tap_graph *graph, const bool *is_moved) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->origin.count && node->constraint == TAP_UNCONSTRAINED; i++) {
            node->constraint =
                is_moved[node->origin.sources[i]->index] ? TAP_MOVED_TO_CPU : TAP_UNCONSTRAINED;
        }
        for (size_t b = 0; b < node->body_count; b++) {
            move_nodes(node->bodies[b], is_moved);
        }
    }
}

// Checks each name of a node, and notes by source index those that are to be on the CPU.
static tap_status find_moved(const tap_model *model, const tap_options *options, tap_arena *arena,
                             bool *is_moved) {
    tap_map by_name = {0};
    for (size_t i = 0; i < tap_model_node_count(model); i++) {
        TAP_TRY(tap_map_put_name(&by_name, arena, tap_model_node(model, i)->name, &is_moved[i]));
    }
    for (size_t i = 0; i < options->override_count; i++) {
        const tap_override *override = &options->overrides[i];
        bool *found = tap_map_get_name(&by_name, override->name);
        TAP_REQUIRE(found || override->kind == TAP_WIDEN,
                    "an override names node '%s', which the model does not have; 'tensortap "
                    "inspect' lists them",
                    override->name);
        if (override->kind == TAP_ON_CPU) {
            *found = true;
        }
    }
    return NULL;
}

static void note_moved(const tap_node *const *nodes, size_t count, bool *is_moved) {
    for (size_t n = 0; n < count; n++) {
        for (size_t i = 0; i < nodes[n]->origin.count; i++) {
            is_moved[nodes[n]->origin.sources[i]->index] = true;
        }
    }
}

// The model's fused graph serves unless this session must see, or change, how it is made.
static tap_status copy_graph(const tap_model *model, size_t index, const tap_graph *stand_in,
                             tap_runtime *runtime, tap_arena *arena, tap_edits *edits,
                             tap_graph **graph) {
    const tap_options *options = &runtime->environment.options;
    tap_rewrite_log *log = &runtime->environment.rewrites;
    const tap_graph *folded = stand_in ? stand_in : model->folded[index];
    const bool fixes = options->fixed_count && !stand_in && !model->source.compiled &&
                       !tap_runtime_is_reference(runtime);
    if (fixes) {
        TAP_TRY(tap_fold_fixed(folded, options, arena, graph));
        folded = *graph;
    }
    if (tap_has_edits(options)) {
        TAP_TRY(tap_edit_graph(folded, options->overrides, options->override_count, arena, edits));
        folded = edits->graph;
    } else if (!fixes && (stand_in || options->no_fusion || !tap_rewrite_log_is_on(log))) {
        return tap_graph_clone(stand_in ? stand_in : tap_model_graph(model, index, runtime), arena,
                               graph);
    }
    return tap_apply_passes(options->no_fusion ? tap_folding_passes : tap_fusing_passes, folded,
                            log, arena, graph);
}

static tap_status copy_for_target(const tap_model *model, size_t index, const tap_graph *stand_in,
                                  tap_runtime *runtime, tap_arena *arena, tap_edits *edits,
                                  tap_graph **graph) {
    const tap_pass *const *passes = runtime->target->type->portable_passes;
    TAP_TRY(copy_graph(model, index, stand_in, runtime, arena, edits, graph));
    // A compiled file keeps the nodes that it leaves on the CPU as they were compiled.
    return passes && !model->source.compiled
               ? tap_run_passes(passes,
                                (tap_rewriter){*graph, .log = &runtime->environment.rewrites})
               : NULL;
}

tap_status tap_overridden_graph(const tap_model *model, size_t index, const tap_graph *stand_in,
                                tap_runtime *runtime, tap_arena *arena, tap_edits *edits,
                                tap_graph **graph) {
    const tap_options *options = &runtime->environment.options;
    *edits = (tap_edits){0};
    if (!options->override_count) {
        TAP_TRY(copy_for_target(model, index, stand_in, runtime, arena, edits, graph));
        tap_mark_outliers(*graph, options->weights);
        return NULL;
    }
    bool *is_moved = TAP_NEW(arena, bool, tap_model_node_count(model));
    TAP_CHECK_ALLOC(is_moved);
    TAP_TRY(find_moved(model, options, arena, is_moved));
    TAP_TRY(copy_for_target(model, index, stand_in, runtime, arena, edits, graph));
    note_moved(edits->writers, edits->writer_count, is_moved);
    // The CPU reads FP32 at any precision, but the NPU would round it on the way in.
    if (runtime->target != runtime->fallback) {
        note_moved(edits->readers, edits->reader_count, is_moved);
    }
    tap_mark_outliers(*graph, options->weights);
    move_nodes(*graph, is_moved);
    return NULL;
}
