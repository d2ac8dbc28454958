// Cuts a graph wherever a later shape needs a computed value.

#ifndef TAP_PLAN_STAGES_H
#define TAP_PLAN_STAGES_H

#include "graph/split.h"

// Gives subgraphs in the order in which they run. Each is a stage, all of whose shapes follow from
// its key, or is one dynamic node. The nodes must have their placement constraints.
TAP_MUST_USE tap_status tap_cut_stages(const tap_graph *graph, tap_split_graph **subgraphs,
                                       size_t *count);

// For each input of a stage, whether its value decides a shape there. NULL if memory runs out.
bool *tap_find_keyed_inputs(const tap_graph *stage);

#endif
