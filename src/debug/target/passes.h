// Shares a build's taps among passes, so that no pass taps more than the memory limit.
//
// Sizes and order come from an unfused run on the host, since a target tells them only once it has
// been built with its taps. A tensor that is over the limit by itself has a pass of its own.

#ifndef TAP_DEBUG_TARGET_PASSES_H
#define TAP_DEBUG_TARGET_PASSES_H

#include "debug/target/runner.h"

// Starts zeroed.
typedef struct tap_pass_plan {
    tap_taps *passes;
    size_t pass_count;
    tap_arena arena;
    const char **names; // those that the build leaves out, and then the rest as first produced
    size_t name_count;
    tap_map by_name; // by name
    size_t event_count;
} tap_pass_plan;

// The build must tap all but some names. Release the plan even after a failure.
TAP_MUST_USE tap_status tap_plan_taps(const tap_build *build, const tap_sample *sample,
                                      size_t max_memory, tap_pass_plan *pass_plan);
// Puts the records of all the passes into the order of one run. Call it once.
TAP_MUST_USE tap_status tap_merge_tap_passes(tap_pass_plan *pass_plan, tap_trace *trace);
void tap_pass_plan_release(tap_pass_plan *pass_plan);

#endif
