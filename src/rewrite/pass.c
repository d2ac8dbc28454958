#include "rewrite/pass.h"

#include "graph/edit.h"

// Only nodes with bodies, and graphs that are already compiled, are run by other means.
static tap_status verify_ops(const tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        const bool is_exempt = node->body_count || node->op == &tap_op_ep_context;
        if (!is_exempt && !(node->op->infer && node->op->evaluate)) {
            return tap_node_blame(
                node, tap_fail(TAP_INTERNAL, "its op cannot be evaluated; please report this bug"));
        }
    }
    return NULL;
}

static tap_status run_everywhere(tap_rewriter rewriter) {
    tap_graph *graph = rewriter.graph;
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            tap_rewriter inner = rewriter;
            inner.graph = node->bodies[b];
            TAP_TRY(run_everywhere(inner));
        }
    }
    // A partition keeps its unused nodes, which are there to be tapped.
    if (!rewriter.has_shapes) {
        tap_graph_prune(graph);
    }
    TAP_TRY(rewriter.pass->run(&rewriter));
    return verify_ops(graph);
}

tap_status tap_run_passes(const tap_pass *const *passes, tap_rewriter rewriter) {
    for (; *passes; passes++) {
        rewriter.pass = *passes;
        if (rewriter.pass->fuses && rewriter.skips_fusion) {
            continue;
        }
        TAP_TRY_IN(run_everywhere(rewriter), "in pass '%s'", rewriter.pass->name);
        TAP_TRY_IN(tap_graph_verify(rewriter.graph), "after pass '%s'", rewriter.pass->name);
    }
    return NULL;
}
