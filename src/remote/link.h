// The connection to a worker, on this machine or on a device.

#ifndef TAP_REMOTE_LINK_H
#define TAP_REMOTE_LINK_H

#include "os/process.h"
#include "remote/libraries.h"

// Starts zeroed, and must not move. Close it even after a failure.
typedef struct tap_link {
    tap_arena arena;
    const char *name;    // the device as the user gave it, or the worker's path
    const char *program; // that was started here
    bool is_device;
    tap_process process;
    tap_connection connection;
    tap_transfer_observer observer;
    // These two are set for a device.
    tap_platform platform;
    tap_device_libraries libraries;
} tap_link;

// What a device's worker is for.
typedef enum tap_link_need { TAP_NEEDS_CPU, TAP_NEEDS_NPU, TAP_NEEDS_WHAT_THERE_IS } tap_link_need;

// Both return once the worker's handshake has come.
TAP_MUST_USE tap_status tap_link_open_here(const char *program, tap_link *link);
TAP_MUST_USE tap_status tap_link_open_device(const tap_options *options, tap_link_need need,
                                             tap_link *link);
// Gives the worker `seconds` to end by itself. Leaves the link zeroed.
void tap_link_close(tap_link *link, double seconds);

// Sends a file's bytes, with no frame around them, and tells the observer.
TAP_MUST_USE tap_status tap_link_transfer(tap_link *link, const char *name, tap_bytes bytes);
// If the connection has failed, consumes `status` and returns a failure that says so. Otherwise
// returns `status`.
TAP_MUST_USE tap_status tap_link_explain(tap_link *link, tap_status status);

#endif
