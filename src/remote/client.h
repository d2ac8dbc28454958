// The host's side of the protocol: a session that runs in a worker.

#ifndef TAP_REMOTE_CLIENT_H
#define TAP_REMOTE_CLIENT_H

#include "base/status.h"

// What the debugger asks of such a session, beyond its options.
typedef struct tap_client_settings {
    const char *program;   // this machine's worker, for options that name no device
    double time_limit;     // in seconds of work on each call; 0 for none
    bool admits_any_value; // as in tap_open_message
    // If not NULL, this is set when a call fails because the model's process crashed or passed the
    // time limit. It must outlive the session.
    bool *has_broken_down;
} tap_client_settings;

// `options` are whole. After a lost link or a crash, the next call starts another worker.
TAP_MUST_USE tap_status tap_client_create(const tap_model *model, const tap_options *options,
                                          const tap_client_settings *settings,
                                          tap_session **session);
// Reports on the options' device.
TAP_MUST_USE tap_status tap_client_probe(const tap_options *options, tap_machine_info *info);

#endif
