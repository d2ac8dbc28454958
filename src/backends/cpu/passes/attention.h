// Fuses attention for the CPU routines.

#ifndef TAP_BACKENDS_CPU_PASSES_ATTENTION_H
#define TAP_BACKENDS_CPU_PASSES_ATTENTION_H

#include "graph/graph.h"

// Turns each attention that the graph spells out into one node, which reads its operands and writes
// its result through the Transposes, Reshapes and Slices around it. Also takes the projection out
// of ONNX Runtime's Attention, as a MatMul, and has ONNX's read keys and values from before a Cast
// that widens them. Shapes must be known, and every tensor plain.
TAP_MUST_USE tap_status tap_fuse_attention(tap_graph *graph);

#endif
