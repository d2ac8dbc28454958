// Reads past nodes that do nothing, which would otherwise hide patterns from the other passes.

#include "passes/match.h"
#include "passes/passes.h"

// A Dropout with no training input is one of them.
static tap_value *original_of(const tap_value *value) {
    const tap_node *dropout = tap_produced_by(value, &tap_op_dropout);
    if (dropout && dropout->outputs[0] == value && !tap_input_value(dropout, 2)) {
        return dropout->inputs[0];
    }
    return tap_operand_of(value, &tap_op_identity, 0);
}

static tap_status run(tap_rewriter *rewriter) {
    tap_graph *graph = rewriter->graph;
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            tap_value *original = original_of(node->inputs[i]);
            if (original) {
                TAP_TRY(tap_patch_input(rewriter, "skip Identity", node, i, original));
            }
        }
    }
    tap_graph_prune(graph);
    return NULL;
}

const tap_pass tap_pass_drop_identities = {"drop identities", run, .fuses = true};
