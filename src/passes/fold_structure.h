// The steps of constant folding that remove structure rather than arithmetic. Each leaves a node
// that it does not apply to as it is.

#ifndef TAP_PASSES_FOLD_STRUCTURE_H
#define TAP_PASSES_FOLD_STRUCTURE_H

#include "rewrite/patch.h"

// Replaces an If whose condition is constant with the nodes of its branch, in front of it, and
// removes it.
TAP_MUST_USE tap_status tap_inline_branch(tap_graph *graph, tap_node *node);
// Has a node that reads a sequence or an optional of static structure read the items themselves. It
// may add nodes in front of it.
TAP_MUST_USE tap_status tap_fold_container(const tap_rewriter *rewriter, tap_node *node);

#endif
