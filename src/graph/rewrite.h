// Rewrites that keep provenance.

#ifndef TAP_GRAPH_REWRITE_H
#define TAP_GRAPH_REWRITE_H

#include "graph/graph.h"

// What a node is to become.
typedef struct tap_fusion {
    const tap_op *op;
    const void *params; // must live as long as the graph
    const char *name;   // that of the main node among those fused
    tap_value *const *inputs;
    size_t input_count;
} tap_fusion;

// Turns `root` into another op with the same outputs. Nodes that this leaves unused are removed,
// and `root` then stands for their source nodes too.
TAP_MUST_USE tap_status tap_graph_fuse(tap_graph *graph, tap_node *root, const tap_fusion *fusion);

// Adds a node in front of `root` that does part of its work, and so has its name, origin and duty.
TAP_MUST_USE tap_status tap_graph_add_part(tap_graph *graph, tap_node *root, const tap_fusion *part,
                                           tap_value **outputs, size_t output_count);

// Has `node` stand for the source nodes of `absorbed` too.
TAP_MUST_USE tap_status tap_node_absorb(tap_graph *graph, tap_node *node, const tap_node *absorbed);

// Removes the nodes that no output depends on.
void tap_graph_prune(tap_graph *graph);

// The node that produces `value` if it is an `op` and `value` has no other use; else NULL.
tap_node *tap_private_producer(const tap_value *value, const tap_op *op);

#endif
