// What the passes that recognise normalisations share.

#ifndef TAP_PASSES_NORMS_H
#define TAP_PASSES_NORMS_H

#include "passes/match.h"
#include "rewrite/patch.h"

// If `value` is sqrt(mean(x^2) + epsilon), fills in `params` and returns x. It may be NULL.
tap_value *tap_match_root_mean_square(const tap_value *value, tap_norm_params *params);
// Turns `root` into an `op` of `x` alone, with a copy of `params`.
TAP_MUST_USE tap_status tap_fuse_norm(tap_rewriter *rewriter, const char *rewrite, tap_node *root,
                                      const tap_op *op, tap_value *x,
                                      const tap_norm_params *params);
// Moves the constant of a Mul or Add into `slot` of the `op` before it, if that and all after it
// are still free.
TAP_MUST_USE tap_status tap_fuse_affine(tap_rewriter *rewriter, tap_node *node, const tap_op *op,
                                        size_t slot);

#endif
