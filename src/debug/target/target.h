// One build of the model for the backend under suspicion. It runs in a worker process if there is
// one, and is kept from run to run. Use a target from one thread only.

#ifndef TAP_DEBUG_TARGET_TARGET_H
#define TAP_DEBUG_TARGET_TARGET_H

#include "session/trace.h"
#include "tensortap/tools.h"

// The tensors to tap: those named or, with `all_but`, the rest. Only the rest are shared among
// passes under a memory limit: naming taps asks what they do to a build together.
typedef struct tap_taps {
    bool all_but;
    const char *const *names;
    size_t count;
} tap_taps;

// All that it points to must outlive the target.
typedef struct tap_build {
    const tap_model *model;
    tap_options options; // whole, overrides included
    const tap_debug_options *settings;
    tap_taps taps;
} tap_build;

// What came of one run. Starts zeroed.
typedef struct tap_outcome {
    tap_trace outputs; // plain, in the model's order; of the last pass, if there were several
    tap_trace taps;
    tap_placement *placements; // by source index
    const char **mends;        // likewise, as tap_session_mend gives; may be NULL
    tap_session_info info;
    size_t builds; // that this run added
    bool ran_in_process;
    // If the backend crashed, hung or failed, how; all else is then unset.
    const char *breakdown;
} tap_outcome;

typedef struct tap_target tap_target;

// A backend that is missing is a failure here or in the first run, and never a breakdown.
TAP_MUST_USE tap_status tap_target_open(const tap_build *build, tap_target **target);
// Accepts NULL.
void tap_target_close(tap_target *target);
// Release the outcome even after a failure. It may outlive the target.
TAP_MUST_USE tap_status tap_target_run(tap_target *target, const tap_sample *sample,
                                       tap_outcome *outcome);
void tap_outcome_release(tap_outcome *outcome);

#endif
