// What the debugger and its worker say to each other.
//
// The worker sends a greeting over the socket. They then take turns to write a message into the
// file, and each ends its turn by sending an int: the errno of that writing, or 0.
//   The debugger: the build, on its first turn only; a sample.
//   The worker: a list of tapped tensors; a list of outputs; a reply.

#ifndef TAP_DEBUG_TARGET_PROTOCOL_H
#define TAP_DEBUG_TARGET_PROTOCOL_H

#include "debug/target/parcel.h"
#include "debug/target/target.h"

// Differs between any two versions that cannot work together.
tap_text tap_greeting(void);
// Closes the parcel and ends the turn. Returns the parcel's errno.
int tap_end_turn(tap_parcel *parcel, int socket);

// Carries the options and the taps, and the model as its path.
void tap_carry_build(tap_parcel *parcel, const char **model_path, tap_build *build);
// Carries the label and the feeds.
void tap_carry_sample(tap_parcel *parcel, tap_sample *sample);

void tap_write_event(tap_parcel *parcel, const tap_event *event);
void tap_end_events(tap_parcel *parcel);
// Adds a list of events to the trace, holding one in memory at a time.
TAP_MUST_USE tap_status tap_read_events(tap_parcel *parcel, const tap_model *model,
                                        tap_trace *trace);

// The status of a run.
typedef struct tap_reply {
    tap_code code;
    const char *message;
} tap_reply;

// Also carries the outcome's breakdown, placements, mends and info.
void tap_carry_reply(tap_parcel *parcel, const tap_model *model, tap_reply *reply,
                     tap_outcome *outcome);

#endif
