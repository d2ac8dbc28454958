// Portable passes: they run once per model, know no shapes but those of constants, and give only
// ops that every backend understands. Each changes a graph in place, so give it a copy.

#ifndef TAP_PASSES_PASSES_H
#define TAP_PASSES_PASSES_H

#include "rewrite/patch.h"

extern const tap_pass tap_pass_fold_constants;
extern const tap_pass tap_pass_drop_identities;
extern const tap_pass tap_pass_share_arithmetic;
extern const tap_pass tap_pass_fold_batch_norm;
extern const tap_pass tap_pass_fuse_layer_norm;
extern const tap_pass tap_pass_fuse_rms_norm;
extern const tap_pass tap_pass_fuse_gelu;
extern const tap_pass tap_pass_fuse_softmax;

// Lists that end with NULL: the passes that keep every computed tensor, and those that merge nodes.
extern const tap_pass *const tap_folding_passes[];
extern const tap_pass *const tap_fusing_passes[];

// Copies a graph into `arena`, and runs the passes on the copy. `log` may be NULL.
TAP_MUST_USE tap_status tap_apply_passes(const tap_pass *const *passes, const tap_graph *graph,
                                         tap_rewrite_log *log, tap_arena *arena,
                                         tap_graph **result);

#endif
