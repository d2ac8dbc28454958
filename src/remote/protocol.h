// What the debugger and its worker say to each other, in frames on one byte stream.
//
//   The worker:   HANDSHAKE
//   The debugger: BUILD
// and then, for each run:
//   The debugger: SAMPLE
//   The worker:   any number of TAP, any number of OUTPUT, and a REPLY
//
// If the process that runs the model dies, the worker's last frame is DEATH. A stream that ends
// without one is a lost connection, and says nothing about the model.

#ifndef TAP_REMOTE_PROTOCOL_H
#define TAP_REMOTE_PROTOCOL_H

#include "formats/onnx/files.h"
#include "remote/frame.h"
#include "remote/runner.h"
#include "remote/schema.h"

// The one argument of the worker's command line.
#define TAP_WORKER_FLAG "--serve"

typedef enum tap_frame_kind {
    TAP_FRAME_HANDSHAKE = 1, // the text of tap_handshake; the same in every version
    TAP_FRAME_BUILD,
    TAP_FRAME_SAMPLE,
    TAP_FRAME_TAP,
    TAP_FRAME_OUTPUT,
    TAP_FRAME_REPLY,
    TAP_FRAME_DEATH, // text that says how
} tap_frame_kind;

// Names this version, and differs between any two that cannot work together.
tap_text tap_handshake(void);

typedef struct tap_build_message {
    tap_onnx_contents model;
    tap_options options; // but for the observer and the shared threads
    tap_taps taps;
} tap_build_message;

// A TAP or an OUTPUT. The layer's sources are replaced by their indices.
typedef struct tap_event_message {
    tap_event event;
    size_t *sources;
    size_t source_count;
} tap_event_message;

typedef struct tap_reply_message {
    tap_code code;
    const char *message;
    tap_outcome outcome; // but for its traces and its count of builds
    size_t placement_count;
    size_t mend_count;
} tap_reply_message;

extern const tap_member tap_build_schema[];
extern const tap_member tap_sample_schema[]; // of a tap_sample: its label and feeds
extern const tap_member tap_event_schema[];
extern const tap_member tap_reply_schema[];

TAP_MUST_USE tap_status tap_send_message(tap_connection *connection, tap_frame_kind kind,
                                         const tap_member *schema, const void *object);

#endif
