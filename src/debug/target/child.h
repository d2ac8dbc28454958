// A child process, with a socket to it and a temporary file that both can use.

#ifndef TAP_DEBUG_TARGET_CHILD_H
#define TAP_DEBUG_TARGET_CHILD_H

#include <sys/types.h>

#include "base/status.h"

// Zeroed when there is no process.
typedef struct tap_child {
    pid_t id;
    int socket;
    int file;
} tap_child;

typedef enum tap_hearing { TAP_HEARD, TAP_CHILD_ENDED, TAP_CHILD_IS_LATE } tap_hearing;

// The program's two arguments are its descriptors for the socket and the file. Its standard output
// is discarded, and its standard error is ours.
TAP_MUST_USE tap_status tap_child_start(const char *program, tap_child *child);
// Waits for one packet, of which it keeps at most `size` bytes.
tap_hearing tap_child_listen(const tap_child *child, double seconds, void *packet, size_t size);
// Hangs up, and kills the child unless it ends within `seconds`. Returns how it ended, as in
// "exited with status 1".
tap_text tap_child_stop(tap_child *child, double seconds);

#endif
