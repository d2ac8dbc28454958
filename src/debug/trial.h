// Builds the target with some overrides, and sees what it gives.

#ifndef TAP_DEBUG_TRIAL_H
#define TAP_DEBUG_TRIAL_H

#include "debug/survey.h"

typedef struct tap_overrides {
    tap_override *at;
    size_t count;
} tap_overrides;

#define TAP_EVERY_SAMPLE SIZE_MAX

typedef struct tap_trial {
    tap_overrides overrides; // after those that the lab's options have
    tap_taps taps;
    size_t sample;  // or TAP_EVERY_SAMPLE
    size_t *builds; // counts them
    bool checks_itself;
} tap_trial;

typedef struct tap_result {
    double error; // of the outputs, in the worst sample; infinite after a breakdown
    size_t worst_sample;
    const char *breakdown; // in the lab's arena
    size_t partitions;
    size_t crossing_bytes;
    size_t fusion_count; // these two as in tap_outcome, after the last sample
    tap_rewrite last_fusion;
} tap_result;

// Puts the lab's own overrides in front of these.
TAP_MUST_USE tap_status tap_with_given_overrides(const tap_lab *lab, tap_arena *arena,
                                                 tap_overrides *overrides);

// `scratch` holds what the target needs until it is closed.
TAP_MUST_USE tap_status tap_trial_open(const tap_lab *lab, const tap_trial *trial,
                                       tap_arena *scratch, tap_target **target);
// Runs one sample on an open trial.
TAP_MUST_USE tap_status tap_trial_step(const tap_lab *lab, const tap_trial *trial,
                                       tap_target *target, size_t sample, tap_outcome *outcome);

// Judges the outputs.
TAP_MUST_USE tap_status tap_trial_run(const tap_lab *lab, const tap_trial *trial,
                                      tap_result *result);
// The same against a host that has the trial's overrides too, since widening changes what is right.
TAP_MUST_USE tap_status tap_trial_run_widened(const tap_lab *lab, const tap_trial *trial,
                                              tap_result *result);
// Opens such a host, which needs `scratch` until it is closed.
TAP_MUST_USE tap_status tap_open_widened_judge(const tap_lab *lab, const tap_trial *trial,
                                               tap_arena *scratch, tap_oracle **judge);
// Surveys the trial's one sample, unless the target breaks down. `survey` starts zeroed; release it
// even after a failure.
TAP_MUST_USE tap_status tap_trial_survey(tap_lab *lab, const tap_trial *trial, tap_survey *survey);

#endif
