#ifndef TAP_BACKENDS_CPU_PASSES_MOVES_H
#define TAP_BACKENDS_CPU_PASSES_MOVES_H

#include "graph/graph.h"

TAP_MUST_USE tap_status tap_merge_moves(tap_graph *graph, bool fuses);

#endif
