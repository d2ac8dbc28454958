// One build of the model, in a worker process.

#ifndef TAP_DEBUG_TARGET_REMOTE_H
#define TAP_DEBUG_TARGET_REMOTE_H

#include "debug/target/child.h"
#include "debug/target/target.h"

// Sets `program` to the worker's path, or to NULL if builds are to run in this process.
TAP_MUST_USE tap_status tap_find_worker(const tap_debug_options *settings, tap_arena *arena,
                                        const char **program);

// Starts a worker for the build unless `worker` is one already, and fills in the outcome but for
// its counts. A worker that crashes or passes the time limit is a breakdown, and is stopped.
TAP_MUST_USE tap_status tap_remote_run(const char *program, const tap_build *build,
                                       const tap_sample *sample, tap_child *worker,
                                       tap_outcome *outcome);
// Call it from the thread that started the worker, which does not outlive that thread.
void tap_remote_stop(tap_child *worker);

#endif
