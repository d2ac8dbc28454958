// Gives a tail to each node that can carry one. Element-wise nodes become tails that stand alone.

#ifndef TAP_BACKENDS_CPU_PASSES_LINKS_H
#define TAP_BACKENDS_CPU_PASSES_LINKS_H

#include "graph/graph.h"

// Unless `may_approximate`, a node that would take an approximating kernel is left as it is.
TAP_MUST_USE tap_status tap_attach_tails(tap_graph *graph, bool may_approximate);

#endif
