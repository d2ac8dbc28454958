// The worker's side of sending files: each is kept under a name that follows from its content.

#ifndef TAP_REMOTE_STORE_H
#define TAP_REMOTE_STORE_H

#include "remote/protocol.h"

// Asks for the files that this machine lacks, and maps them all. Start with no data in their bytes,
// and release them even after a failure. `failure` gets one that leaves the connection usable.
TAP_MUST_USE tap_status tap_receive_files(tap_connection *connection, tap_sent_files files,
                                          tap_arena *arena, tap_status *failure);
void tap_release_files(tap_sent_files files);

#endif
