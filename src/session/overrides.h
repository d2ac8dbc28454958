// Gives a session its own copy of the model's graph, with the options' overrides applied.

#ifndef TAP_SESSION_OVERRIDES_H
#define TAP_SESSION_OVERRIDES_H

#include "session/edits.h"
#include "session/model.h"

// Copies one of the model's graphs, or `stand_in` if that is not NULL, into `arena`. The copy has
// the edits, and the nodes that must be on the CPU have that placement constraint. `edits` tells
// what was changed, in terms of the graph before any fusing. Refuses a name that the model does not
// have.
TAP_MUST_USE tap_status tap_overridden_graph(const tap_model *model, size_t index,
                                             const tap_graph *stand_in, tap_runtime *runtime,
                                             tap_arena *arena, tap_edits *edits, tap_graph **graph);

#endif
