// Small edits that keep provenance. To replace a node or an input, see rewrite/patch.h.

#ifndef TAP_GRAPH_EDIT_H
#define TAP_GRAPH_EDIT_H

#include "graph/graph.h"

// Adds the source nodes of `absorbed` to those that `node` stands for.
TAP_MUST_USE tap_status tap_node_absorb(tap_graph *graph, tap_node *node, const tap_node *absorbed);

// Removes the producer of each of `values` if none of its outputs is used, and then likewise the
// producers of its inputs. `heir`, unless it is NULL, absorbs the nodes that are removed.
TAP_MUST_USE tap_status tap_graph_remove_unused(tap_graph *graph, tap_value *const *values,
                                                size_t count, tap_node *heir);
// Removes every node that no output of the graph depends on.
void tap_graph_prune(tap_graph *graph);

// The node that produces `value` if it is an `op` and `value` has no other use; else NULL.
tap_node *tap_private_producer(const tap_value *value, const tap_op *op);

#endif
