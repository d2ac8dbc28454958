#include "passes/passes.h"

#include "graph/rewrite.h"

const tap_pass *const tap_folding_passes[] = {&tap_pass_fold_constants, NULL};

const tap_pass *const tap_fusing_passes[] = {
    &tap_pass_drop_identities, &tap_pass_share_arithmetic,
    &tap_pass_fold_batch_norm, &tap_pass_fuse_layer_norm,
    &tap_pass_fuse_rms_norm,   &tap_pass_fuse_gelu,
    &tap_pass_fuse_softmax,    NULL,
};

static tap_status run_everywhere(const tap_pass *pass, tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(run_everywhere(pass, node->bodies[b]));
        }
    }
    tap_graph_prune(graph);
    return pass->run(graph);
}

tap_status tap_apply_passes(const tap_pass *const *passes, const tap_graph *graph, tap_arena *arena,
                            tap_graph **result) {
    TAP_TRY(tap_graph_clone(graph, arena, result));
    for (; *passes; passes++) {
        TAP_TRY(run_everywhere(*passes, *result));
        TAP_TRY_IN(tap_graph_verify(*result), "after pass '%s'", (*passes)->name);
    }
    return NULL;
}
