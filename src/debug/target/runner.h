// One build of the model, in this process.

#ifndef TAP_DEBUG_TARGET_RUNNER_H
#define TAP_DEBUG_TARGET_RUNNER_H

#include "debug/target/target.h"

// Where tapped tensors go.
typedef struct tap_sink {
    tap_status (*take)(void *user, const tap_event *event);
    void *user;
} tap_sink;

// Start with only `build` set, whose settings are not used. It must not move once it has run.
typedef struct tap_runner {
    tap_build build;
    tap_arena arena;
    tap_map named;
    tap_session *session; // made by the first run
    tap_sink sink;        // during a run
} tap_runner;

// Sets the outcome's outputs, placements and info, or else its breakdown.
TAP_MUST_USE tap_status tap_runner_run(tap_runner *runner, const tap_sample *sample, tap_sink sink,
                                       tap_outcome *outcome);
void tap_runner_release(tap_runner *runner);

#endif
