// The worker's side of the protocol: one session.

#ifndef TAP_REMOTE_SERVER_H
#define TAP_REMOTE_SERVER_H

#include "base/status.h"
#include "os/stream.h"

// Returns when the host hangs up. The session's failures go to the host.
TAP_MUST_USE tap_status tap_serve(const tap_stream *stream);

#endif
