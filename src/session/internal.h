// The kinds of session that the library makes for itself. `graph`, if not NULL, stands
// in for the model's and must outlive the session.

#ifndef TAP_SESSION_INTERNAL_H
#define TAP_SESSION_INTERNAL_H

#include "graph/graph.h"

// In this process. The options must name no device.
TAP_MUST_USE tap_status tap_session_create_here(const tap_model *model, const tap_options *options,
                                                tap_session **session);
// Its observer may change each tensor that a node writes, and nothing else changes with it. No
// kernel approximates.
TAP_MUST_USE tap_status tap_session_create_replay(const tap_model *model, const tap_graph *graph,
                                                  const tap_options *options,
                                                  tap_session **session);
// It does not check itself, and takes `graph` to have the options' overrides already.
TAP_MUST_USE tap_status tap_session_create_trial(const tap_model *model, const tap_graph *graph,
                                                 const tap_options *options, tap_session **session);

// Forgets every plan. Later ones follow `mends`, as in tap_runtime, which is not copied.
void tap_session_set_mends(tap_session *session, const char **mends);
// Lets what does not fit the NPU through, so that the debugger can see what becomes of it.
void tap_session_admit_any_value(tap_session *session);
// Has the self-check compare the next run, whatever it has covered.
void tap_session_forget_checks(tap_session *session);

// Gives the shape of each output, without running the last stage.
TAP_MUST_USE tap_status tap_session_infer(tap_session *session, const tap_feed *feeds, size_t count,
                                          tap_shape *shapes);
// Runs with the random numbers of another session's run.
TAP_MUST_USE tap_status tap_session_repeat(tap_session *session, const tap_feed *feeds,
                                           size_t count, uint64_t seed);

#endif
