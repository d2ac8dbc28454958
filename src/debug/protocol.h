// What the debugger and its worker say to each other.
//
// The worker sends a greeting over the socket. They then take turns to write a message into the
// file, and each ends its turn by sending an int: the errno of that writing, or 0.
//   The debugger: the build, on its first turn only; a sample.
//   The worker: a list of tapped tensors; a list of outputs; a reply.

#ifndef TAP_DEBUG_PROTOCOL_H
#define TAP_DEBUG_PROTOCOL_H

#include "debug/target.h"
#include "debug/wire.h"

// Differs between any two versions that cannot work together.
tap_text tap_greeting(void);
// Closes the wire and ends the turn. Returns the wire's errno.
int tap_end_turn(tap_wire *wire, int socket);

// Passes the options and the taps, and the model as its path.
void tap_wire_build(tap_wire *wire, const char **model_path, tap_build *build);
// Passes the label and the feeds.
void tap_wire_sample(tap_wire *wire, tap_sample *sample);

void tap_write_event(tap_wire *wire, const tap_event *event);
void tap_end_events(tap_wire *wire);
// Adds a list of events to the trace, holding one in memory at a time.
TAP_MUST_USE tap_status tap_read_events(tap_wire *wire, const tap_model *model, tap_trace *trace);

// The status of a run.
typedef struct tap_reply {
    tap_code code;
    const char *message;
} tap_reply;

// Also passes the outcome's breakdown, placements and info.
void tap_wire_reply(tap_wire *wire, const tap_model *model, tap_reply *reply, tap_outcome *outcome);

#endif
