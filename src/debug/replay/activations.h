// The activations of products, as a target really read them.

#ifndef TAP_DEBUG_REPLAY_ACTIVATIONS_H
#define TAP_DEBUG_REPLAY_ACTIVATIONS_H

#include "debug/target/target.h"
#include "graph/graph.h"

// Has each product whose activations the CPU rounded to 8 bits in this run read them so, and sets
// `*has_any` if there is one. The graph needs no shapes, but must have its placement constraints.
TAP_MUST_USE tap_status tap_round_activations(tap_graph *graph, const tap_outcome *outcome,
                                              bool *has_any);

#endif
