// Holds the tensors that a run taps until the self-check has passed that run. An observer then
// never hears of a run whose results were thrown away.

#ifndef TAP_SESSION_CHECK_EVENTS_H
#define TAP_SESSION_CHECK_EVENTS_H

#include "base/arena.h"

// Starts zeroed, but for `observer`.
typedef struct tap_held_events {
    tap_observer observer; // the user's
    tap_arena arena;
    struct tap_held_event *events;
    size_t count;
} tap_held_events;

// For the session's options. `held` must not move.
tap_observer tap_holding_observer(tap_held_events *held);
// Tells the user's observer all that is held, and forgets it.
TAP_MUST_USE tap_status tap_deliver_events(tap_held_events *held);
void tap_forget_events(tap_held_events *held);

#endif
