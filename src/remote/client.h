// The debugger's side of the protocol: one build of the model, in a worker.

#ifndef TAP_REMOTE_CLIENT_H
#define TAP_REMOTE_CLIENT_H

#include "os/process.h"
#include "remote/runner.h"

// Sets `program` to the worker's path, or to NULL if builds are to run in this process. `chosen` is
// as in tap_debug_options.
TAP_MUST_USE tap_status tap_find_worker(const char *chosen, tap_arena *arena, const char **program);

// Start with only `program` and `time_limit` set.
typedef struct tap_client {
    const char *program;
    double time_limit; // in seconds, for each run
    tap_process worker;
} tap_client;

// Starts a worker for the build unless there is one already, and fills in the outcome but for its
// count of builds. A run that crashes or passes the time limit is a target failure; a lost
// connection is a failure. After either, stop the client before using it again.
TAP_MUST_USE tap_status tap_client_run(tap_client *client, const tap_build *build,
                                       const tap_sample *sample, tap_outcome *outcome);
void tap_client_stop(tap_client *client);

#endif
