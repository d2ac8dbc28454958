#include "passes/passes.h"

const tap_pass *const tap_folding_passes[] = {&tap_pass_fold_constants, NULL};

const tap_pass *const tap_fusing_passes[] = {
    &tap_pass_drop_identities, &tap_pass_share_arithmetic,
    &tap_pass_fold_batch_norm, &tap_pass_fuse_layer_norm,
    &tap_pass_fuse_rms_norm,   &tap_pass_fuse_gelu,
    &tap_pass_fuse_softmax,    NULL,
};

tap_status tap_apply_passes(const tap_pass *const *passes, const tap_graph *graph,
                            tap_rewrite_log *log, tap_arena *arena, tap_graph **result) {
    TAP_TRY(tap_graph_clone(graph, arena, result));
    return tap_run_passes(passes, (tap_rewriter){*result, .log = log});
}
