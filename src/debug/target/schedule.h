// Shares a build's taps among passes, so that no pass taps more than the memory limit.
//
// Sizes and order come from an unfused run on the host, since a target tells them only once it has
// been built with its taps. A tensor that is over the limit by itself has a pass of its own.

#ifndef TAP_DEBUG_TARGET_SCHEDULE_H
#define TAP_DEBUG_TARGET_SCHEDULE_H

#include "remote/runner.h"

// Starts zeroed.
typedef struct tap_schedule {
    tap_taps *passes;
    size_t pass_count;
    tap_arena arena;
    const char **names; // those that the build leaves out, and then the rest as first produced
    size_t name_count;
    tap_map sightings; // by name
    size_t event_count;
} tap_schedule;

// The build must tap all but some names. Release the schedule even after a failure.
TAP_MUST_USE tap_status tap_schedule_make(const tap_build *build, const tap_sample *sample,
                                          size_t max_memory, tap_schedule *schedule);
// Puts the records of all the passes into the order of one run. Call it once.
TAP_MUST_USE tap_status tap_schedule_merge(tap_schedule *schedule, tap_trace *trace);
void tap_schedule_release(tap_schedule *schedule);

#endif
