// Cuts a graph into subgraphs that run one after another: stages, or a stage's partitions.

#ifndef TAP_GRAPH_SPLIT_H
#define TAP_GRAPH_SPLIT_H

#include "graph/graph.h"

typedef struct tap_split_graph {
    tap_graph *graph;
    size_t group;
    tap_value **inputs;  // for each input of `graph`, the value of the whole that it stands for
    tap_value **outputs; // and likewise
} tap_split_graph;

// Makes one subgraph, in `arena`, for each group that has a node. `groups` is indexed by
// node id, and no node's group may be lower than that of a node that it reads from.
TAP_MUST_USE tap_status tap_graph_split(const tap_graph *graph, const size_t *groups,
                                        size_t group_count, tap_arena *arena,
                                        tap_split_graph **subgraphs, size_t *count);

#endif
