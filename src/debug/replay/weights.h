// The weights as a target really got them.

#ifndef TAP_DEBUG_REPLAY_WEIGHTS_H
#define TAP_DEBUG_REPLAY_WEIGHTS_H

#include "debug/target/target.h"
#include "graph/graph.h"

// Rounds the weights of the graph's convolutions and matrix products as in this run, and sets
// `*has_any` if the run rounded any kind. The graph must have its placement constraints.
TAP_MUST_USE tap_status tap_round_weights(tap_graph *graph, const tap_outcome *outcome,
                                          bool *has_any);

#endif
