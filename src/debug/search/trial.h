// Builds the target with some overrides, and sees what it gives.

#ifndef TAP_DEBUG_SEARCH_TRIAL_H
#define TAP_DEBUG_SEARCH_TRIAL_H

#include "debug/replay/analysis.h"

typedef struct tap_overrides {
    tap_override *at;
    size_t count;
} tap_overrides;

#define TAP_EVERY_SAMPLE SIZE_MAX

typedef struct tap_trial {
    tap_overrides overrides; // after those that the context's options have
    tap_taps taps;
    size_t sample;  // or TAP_EVERY_SAMPLE
    size_t *builds; // counts them
    bool checks_itself;
} tap_trial;

typedef struct tap_trial_result {
    double error; // of the outputs, in the worst sample; infinite after a target failure
    size_t worst_sample;
    const char *target_failure; // in the context's arena
    size_t partitions;
    size_t crossing_bytes;
    size_t fusion_count; // these two as in tap_outcome, after the last sample
    tap_rewrite last_fusion;
} tap_trial_result;

// Puts the context's own overrides in front of these.
TAP_MUST_USE tap_status tap_with_given_overrides(const tap_debug_context *context, tap_arena *arena,
                                                 tap_overrides *overrides);

// `scratch` holds what the target needs until it is closed.
TAP_MUST_USE tap_status tap_trial_open(const tap_debug_context *context, const tap_trial *trial,
                                       tap_arena *scratch, tap_target **target);
// Runs one sample on an open trial.
TAP_MUST_USE tap_status tap_trial_step(const tap_debug_context *context, const tap_trial *trial,
                                       tap_target *target, size_t sample, tap_outcome *outcome);

// Judges the outputs.
TAP_MUST_USE tap_status tap_trial_run(const tap_debug_context *context, const tap_trial *trial,
                                      tap_trial_result *result);
// The same against a host that has the trial's overrides too, since widening changes what is right.
TAP_MUST_USE tap_status tap_trial_run_widened(const tap_debug_context *context,
                                              const tap_trial *trial, tap_trial_result *result);
// Opens such a host, which needs `scratch` until it is closed.
TAP_MUST_USE tap_status tap_open_widened_baseline(const tap_debug_context *context,
                                                  const tap_trial *trial, tap_arena *scratch,
                                                  tap_replayer **baseline);
// Analyses the trial's one sample, unless the target breaks down. `analysis` starts zeroed; release
// it even after a failure.
TAP_MUST_USE tap_status tap_trial_analyze(tap_debug_context *context, const tap_trial *trial,
                                          tap_sample_analysis *analysis);

#endif
