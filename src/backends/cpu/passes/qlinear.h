// Unfolds the quantised ops that the CPU has no kernel for.

#ifndef TAP_BACKENDS_CPU_PASSES_QLINEAR_H
#define TAP_BACKENDS_CPU_PASSES_QLINEAR_H

#include "graph/graph.h"

// Spells the ops on codes that have no integer kernel as DequantizeLinear, a float op and
// QuantizeLinear, which all have routines: the QLinear ops, and depthwise integer convolutions.
TAP_MUST_USE tap_status tap_unfold_qlinear(tap_graph *graph);

#endif
