// Reads what a worker sends about a model, into the terms of the host's copy of it.
//
// A vendor's library may have written anywhere in the worker, so nothing is taken on trust. Strings
// go to the model's pool, and all else to `arena`.

#ifndef TAP_REMOTE_REPLIES_H
#define TAP_REMOTE_REPLIES_H

#include "remote/protocol.h"

TAP_MUST_USE tap_status tap_read_event(const tap_model *model, tap_bytes payload, tap_arena *arena,
                                       tap_event *event);
TAP_MUST_USE tap_status tap_read_plan(const tap_model *model, tap_bytes payload, tap_arena *arena,
                                      tap_plan_state *plan);
// Leaves `state` as it is if the worker has no session.
TAP_MUST_USE tap_status tap_read_state(const tap_model *model, const tap_reply_message *reply,
                                       tap_arena *arena, tap_call_state *state);

#endif
