// Evaluates nodes whose inputs are all constant.

#include "passes/passes.h"

// A node that would make the model larger by more than this is left to run.
enum { LARGEST_GROWTH_BYTES = 4 << 20 };

static bool is_worth_folding(const tap_node *node) {
    size_t read = 0;
    size_t written = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        read += node->inputs[i] ? tap_tensor_count(tap_input(node, i)) : 0;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        written += tap_tensor_count(tap_output(node, i));
    }
    return written <= read + LARGEST_GROWTH_BYTES / sizeof(float);
}

static bool gives_output(const tap_node *node) {
    for (size_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i]->is_output) {
            return true;
        }
    }
    return false;
}

static tap_status fold(tap_graph *graph, tap_node *node, tap_arena *scratch) {
    TAP_TRY(tap_node_infer(node));
    if (is_worth_folding(node)) {
        TAP_TRY(tap_node_fold(node, TAP_VALUE_WEIGHT, graph->arena, scratch));
        tap_graph_remove_node(graph, node);
    }
    return NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    tap_graph *graph = rewriter->graph;
    tap_arena scratch = {0};
    tap_status status = NULL;
    for (tap_node *node = graph->first; node && !status; node = node->next) {
        if (tap_node_is_foldable(node) && !gives_output(node)) {
            status = fold(graph, node, &scratch);
        }
        // The node may be in a branch that is never taken. If it runs, it will fail then.
        if (tap_status_code(status) != TAP_OUT_OF_MEMORY) {
            tap_status_free(status);
            status = NULL;
        }
    }
    tap_arena_release(&scratch);
    return status;
}

const tap_pass tap_pass_fold_constants = {"fold constants", run};
