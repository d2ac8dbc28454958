// Chooses a backend for each node of a static graph, and cuts the graph accordingly.

#ifndef TAP_PLAN_GROUPING_H
#define TAP_PLAN_GROUPING_H

#include "graph/split.h"
#include "plan/runtime.h"

// Gives each reader of a quantised weight a DequantizeLinear of its own, which can go where it
// goes.
TAP_MUST_USE tap_status tap_copy_weights_for_readers(tap_graph *graph);

// Gives subgraphs in the order in which they run, and records each node's placement.
TAP_MUST_USE tap_status tap_group_nodes(tap_runtime *runtime, const tap_graph *graph,
                                        tap_arena *arena, tap_split_graph **subgraphs,
                                        size_t *count);

tap_backend *tap_backend_of(const tap_runtime *runtime, const tap_split_graph *subgraph);

#endif
