// Evaluates nodes whose inputs are all constant, and removes the structure that constants settle.

#include "ops/quantized/linear.h"
#include "passes/fold_structure.h"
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

static tap_status fold_if_constant(tap_graph *graph, tap_node *node, tap_arena *scratch) {
    if (tap_is_dequantized_constant(node->outputs[0])) {
        tap_mark_float_codes(node);
    }
    tap_status status =
        tap_node_is_foldable(node) && !gives_output(node) ? fold(graph, node, scratch) : NULL;
    // The node may be in a branch that is never taken. If it runs, it will fail then.
    if (tap_status_code(status) != TAP_OUT_OF_MEMORY) {
        tap_status_free(status);
        return NULL;
    }
    return status;
}

// Nodes that take another's place are visited in their turn.
static tap_status fold_all(const tap_rewriter *rewriter, tap_arena *scratch) {
    tap_graph *graph = rewriter->graph;
    for (tap_node *node = graph->first; node;) {
        const bool may_open = node->op == &tap_op_if || (node->op->flags & TAP_OP_CONTAINER);
        const uint32_t node_count = graph->node_count;
        tap_node *next = node->next;
        TAP_TRY(may_open ? tap_inline_branch(graph, node) : NULL);
        TAP_TRY(may_open ? tap_fold_container(rewriter, node) : NULL);
        if (graph->node_count == node_count) {
            TAP_TRY(fold_if_constant(graph, node, scratch));
            node = next;
            continue;
        }
        node = next ? next->previous : graph->last;
        while (node->previous && node->previous->id >= node_count) {
            node = node->previous;
        }
    }
    return NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    tap_arena scratch = {0};
    tap_status status = fold_all(rewriter, &scratch);
    tap_arena_release(&scratch);
    return status;
}

const tap_pass tap_pass_fold_constants = {"fold constants", run};
