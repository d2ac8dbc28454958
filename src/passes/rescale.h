// Multiplies float32 tensors by a constant on their way into or out of one node.

#ifndef TAP_PASSES_RESCALE_H
#define TAP_PASSES_RESCALE_H

#include "ops/op.h"

// `tensor` names an input or an output of the node. The Mul that this adds stands for the node's
// own sources, and so runs where the node must.
TAP_MUST_USE tap_status tap_rescale(tap_graph *graph, tap_node *node, const char *tensor,
                                    double factor);

#endif
