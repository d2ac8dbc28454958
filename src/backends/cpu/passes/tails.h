// Joins each tail that stands alone to the node before it, where nothing else reads what is
// between.

#ifndef TAP_BACKENDS_CPU_PASSES_TAILS_H
#define TAP_BACKENDS_CPU_PASSES_TAILS_H

#include "graph/graph.h"

// Layouts must have been set.
TAP_MUST_USE tap_status tap_join_tails(tap_graph *graph);

#endif
