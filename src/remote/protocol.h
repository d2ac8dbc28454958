// What a session and its worker say to each other, in frames on one byte stream.
//
// The worker starts with HANDSHAKE. Then each request of the host's is ended by a REPLY:
//
//   OPEN   The worker sends MISSING, and gets a FILE for each file that this lists.
//   CALL   The worker sends any number of TAP, and then of OUTPUT.
//
// In either, the worker sends STARTED before it works on the model, may ask WANTS, and sends PLAN
// if that has changed. While it has nothing else to say it sends BEAT, so a slow model can be told
// from a dead link. If the process that runs the model dies, the last frame is CRASHED or KILLED. A
// stream that ends in any other way is a lost link, and says nothing about the model.

#ifndef TAP_REMOTE_PROTOCOL_H
#define TAP_REMOTE_PROTOCOL_H

#include "remote/frame.h"
#include "remote/schema.h"
#include "session/proxy.h"

// The one argument of the worker's command line.
#define TAP_WORKER_FLAG "--serve"

enum { TAP_BEAT_MILLISECONDS = 250 };

typedef enum tap_frame_kind {
    TAP_FRAME_HANDSHAKE = 1, // the text of tap_handshake; the same in every version
    TAP_FRAME_OPEN,
    TAP_FRAME_MISSING, // a byte for each file: whether to send it
    TAP_FRAME_FILE,
    TAP_FRAME_CALL,
    TAP_FRAME_BEAT,
    TAP_FRAME_STARTED,
    TAP_FRAME_WANTS, // a tensor's name; the host answers in kind, with one byte
    TAP_FRAME_TAP,
    TAP_FRAME_OUTPUT,
    TAP_FRAME_PLAN,
    TAP_FRAME_REPLY,
    TAP_FRAME_CRASHED, // these two have text that says how
    TAP_FRAME_KILLED,
} tap_frame_kind;

// Names this version, and differs between any two that cannot work together.
tap_text tap_handshake(void);

typedef struct tap_sent_file {
    const char *name;
    const char *path; // where a device keeps it, under its own folder; NULL to hold it in memory
    uint64_t hash;    // if it has a path
    tap_bytes bytes;  // only the size is in the message
} tap_sent_file;

typedef struct tap_sent_files {
    tap_sent_file *at;
    size_t count;
} tap_sent_files;

// What the observer's `wants` says of a name.
typedef struct tap_choice {
    const char *name;
    bool is_wanted;
} tap_choice;

typedef struct tap_open_message {
    // The model's main file and its external ones, and then Qualcomm's libraries. With no model,
    // the worker reports on its machine.
    tap_sent_files files;
    size_t model_file_count;
    tap_feed *borrowed;
    size_t borrowed_count;
    tap_options options; // but for the device, the shared threads and the callbacks
    bool has_taps;
    bool chooses_taps;
    tap_choice *choices; // known ahead, to save asking
    size_t choice_count;
    bool admits_any_value; // unless the session checks itself
} tap_open_message;

typedef struct tap_call_message {
    bool only_prepares;
    const tap_feed *feeds;
    size_t feed_count;
} tap_call_message;

// A layer whose sources are replaced by their indices.
typedef struct tap_layer_message {
    tap_layer layer;
    size_t *sources;
    size_t source_count;
} tap_layer_message;

// A TAP or an OUTPUT.
typedef struct tap_event_message {
    tap_event event; // but for its layer
    tap_layer_message layer;
} tap_event_message;

typedef struct tap_timing_message {
    tap_timing timing; // but for its layer
    tap_layer_message layer;
} tap_timing_message;

typedef struct tap_reply_message {
    tap_code code;
    const char *message;
    tap_call_state state; // but for its timings
    tap_timing_message *timings;
    size_t timing_count;
    tap_bytes machine; // a tap_machine_info, if there is no model
} tap_reply_message;

extern const tap_member tap_options_schema[];
extern const tap_member tap_open_schema[];
extern const tap_member tap_call_schema[];
extern const tap_member tap_event_schema[];
extern const tap_member tap_plan_schema[]; // of a tap_plan_state
extern const tap_member tap_reply_schema[];

TAP_MUST_USE tap_status tap_send_message(tap_connection *connection, tap_frame_kind kind,
                                         const tap_member *schema, const void *object);

#endif
