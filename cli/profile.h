// The time and the FLOPs per node, summed over a benchmark's runs.

#ifndef TAP_CLI_PROFILE_H
#define TAP_CLI_PROFILE_H

#include "base/map.h"
#include "print.h"

// Starts zeroed. Times are gathered only while `is_recording`.
typedef struct profile {
    bool is_recording;
    struct profile_row **rows;
    size_t count;
    tap_map by_identity;
    tap_arena arena;
} profile;

tap_observer profile_observer(profile *p);
void free_profile(profile *p);

// The work of one of `runs`, in units of 1e9 FLOPs.
double profile_gflop(const profile *p, size_t runs);

// Both give the mean over `runs`, slowest node first.
json_t *json_profile(profile *p, size_t runs);
void print_profile(profile *p, size_t runs);

#endif
