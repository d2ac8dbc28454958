// Takes copies out of a graph whose layouts have been chosen.

#ifndef TAP_BACKENDS_CPU_PASSES_MOVES_H
#define TAP_BACKENDS_CPU_PASSES_MOVES_H

#include "plan/weights.h"

// Makes each Convert of a constant a constant, in the layout that was asked for. If it `fuses`, it
// also makes each chain of Transposes, Converts and reshapes one copy, which often moves nothing
// and so becomes a view.
TAP_MUST_USE tap_status tap_merge_moves(tap_graph *graph, tap_weight_store *weights, bool fuses);

#endif
