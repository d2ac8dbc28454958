// Reads past Identity nodes, which would otherwise hide patterns from the other passes.

#include "graph/rewrite.h"
#include "passes/match.h"
#include "passes/passes.h"

static tap_status run(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            tap_value *original = tap_operand_of(node->inputs[i], &tap_op_identity, 0);
            if (original) {
                tap_node_set_input(node, i, original);
            }
        }
    }
    tap_graph_prune(graph);
    return NULL;
}

const tap_pass tap_pass_drop_identities = {"drop identities", run};
