// The kind of session that the debugger computes its own answers with.

#ifndef TAP_SESSION_ORACLE_H
#define TAP_SESSION_ORACLE_H

#include "graph/graph.h"

// Its observer may change each tensor that a node writes, and nothing else changes with it. No
// kernel approximates. `graph`, if not NULL, stands in for the model's and must outlive the
// session.
TAP_MUST_USE tap_status tap_session_create_oracle(const tap_model *model, const tap_graph *graph,
                                                  const tap_options *options,
                                                  tap_session **session);

#endif
