// One build of the model, with the taps and the results that the debugger needs.

#ifndef TAP_DEBUG_TARGET_RUNNER_H
#define TAP_DEBUG_TARGET_RUNNER_H

#include "session/trace.h"
#include "tensortap/tools.h"

// The tensors to tap: those named or, with `all_but`, the rest. Only the rest are shared among
// passes under a memory limit: naming taps asks what they do to a build together.
typedef struct tap_taps {
    bool all_but;
    const char *const *names;
    size_t count;
} tap_taps;

// All that it points to must outlive its runs.
typedef struct tap_build {
    const tap_model *model;
    tap_options options; // whole, overrides included
    tap_taps taps;
} tap_build;

// What came of one run. Starts zeroed.
typedef struct tap_outcome {
    tap_trace outputs; // plain, in the model's order; of the last pass, if there were several
    tap_trace taps;
    tap_placement *placements; // by source index
    const char **mends;        // likewise, as tap_session_mend gives; may be NULL
    tap_session_info info;
    size_t fusion_count; // these two are set under `max_fusions`
    tap_rewrite last_fusion;
    size_t builds; // that this run added
    bool ran_in_process;
    // If the backend crashed, hung or failed, how; all else is then unset.
    const char *target_failure;
} tap_outcome;

void tap_outcome_release(tap_outcome *outcome);

// Where tapped tensors go.
typedef struct tap_sink {
    tap_status (*take)(void *user, const tap_event *event);
    void *user;
} tap_sink;

// Start with only the first three members set. It must not move once it has run.
typedef struct tap_runner {
    tap_build build;
    const char *worker; // with neither this nor a device, it runs in this process
    double time_limit;
    bool has_broken_down;
    tap_arena arena;
    tap_map named;
    tap_session *session; // made by the first run
    tap_sink sink;        // during a run
} tap_runner;

// Sets the outcome's outputs, placements and info, or else its target failure.
TAP_MUST_USE tap_status tap_runner_run(tap_runner *runner, const tap_sample *sample, tap_sink sink,
                                       tap_outcome *outcome);
void tap_runner_release(tap_runner *runner);

#endif
