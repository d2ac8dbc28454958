// What the host says to open a session in a worker, and the files that go with it.

#ifndef TAP_REMOTE_OPENING_H
#define TAP_REMOTE_OPENING_H

#include "remote/link.h"

// Fills in a message whose options are set, for a link that is open. `model` may be NULL.
TAP_MUST_USE tap_status tap_describe_opening(const tap_model *model, const tap_link *link,
                                             tap_arena *arena, tap_open_message *message);
// Answers MISSING.
TAP_MUST_USE tap_status tap_send_missing(tap_link *link, tap_sent_files files,
                                         tap_bytes are_missing);

#endif
