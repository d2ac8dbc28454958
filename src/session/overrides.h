// Applies the options' overrides to a session's own copy of the model's graph.

#ifndef TAP_SESSION_OVERRIDES_H
#define TAP_SESSION_OVERRIDES_H

#include "session/model.h"

// The graph's nodes must have their duties. Refuses a name that the model does not have.
TAP_MUST_USE tap_status tap_apply_overrides(const tap_model *model, const tap_options *options,
                                            tap_graph *graph);

#endif
