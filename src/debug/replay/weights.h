// The weights as a target really got them.

#ifndef TAP_DEBUG_REPLAY_WEIGHTS_H
#define TAP_DEBUG_REPLAY_WEIGHTS_H

#include "debug/target/target.h"
#include "graph/graph.h"

// Gives the model's graph with the weights of its convolutions and matrix products rounded as in
// this run, or NULL if none were.
TAP_MUST_USE tap_status tap_round_weights(const tap_model *model, const tap_outcome *outcome,
                                          tap_arena *arena, const tap_graph **graph);

#endif
