// Does away with the DequantizeLinear nodes that no integer product has taken in.

#ifndef TAP_BACKENDS_CPU_PASSES_DEQUANTIZE_H
#define TAP_BACKENDS_CPU_PASSES_DEQUANTIZE_H

#include "plan/weights.h"

// One of a constant becomes a constant in `store`. One that undoes a QuantizeLinear becomes a snap,
// so the activations between integer products stay floats, and other ops need not know of codes.
TAP_MUST_USE tap_status tap_fold_dequantizing(tap_graph *graph, tap_weight_store *store);

#endif
