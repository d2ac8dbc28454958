// One build of the model for the backend under suspicion. It runs in a worker process if there is
// one, and is kept from run to run. Use a target from one thread only.

#ifndef TAP_DEBUG_TARGET_TARGET_H
#define TAP_DEBUG_TARGET_TARGET_H

#include "debug/target/runner.h"

typedef struct tap_target tap_target;

// A backend that is missing is a failure here or in the first run, and never a target failure.
TAP_MUST_USE tap_status tap_target_open(const tap_build *build, const tap_debug_options *settings,
                                        tap_target **target);
// Accepts NULL.
void tap_target_close(tap_target *target);
// Release the outcome even after a failure. It may outlive the target.
TAP_MUST_USE tap_status tap_target_run(tap_target *target, const tap_sample *sample,
                                       tap_outcome *outcome);

#endif
