// Finds the faults behind bad outputs, and the fewest overrides that a real rerun shows to cure
// them.

#ifndef TAP_DEBUG_SEARCH_FAULTS_H
#define TAP_DEBUG_SEARCH_FAULTS_H

#include "debug/search/trial.h"

typedef struct tap_fault {
    tap_culprit culprit;
    tap_overrides candidate_fix;
    tap_overrides rescaling; // to try in its place; may be empty
    size_t depth;            // how far before the culprit the candidate fix reaches
} tap_fault;

// Start with `context` and `report` set.
typedef struct tap_fault_search {
    tap_debug_context *context;
    tap_report *report;
    tap_fault *faults;
    size_t fault_count;
    const char **hidden; // tensors whose taps would hide a fault
    size_t hidden_count;
    bool is_restored;  // the latest analysis showed nothing but rounding
    const char *doubt; // see tap_conclude
} tap_fault_search;

// The candidate fixes of every fault but the one at `left_out`, in the context's arena.
TAP_MUST_USE tap_status tap_candidate_overrides(const tap_fault_search *fault_search,
                                                size_t left_out, tap_overrides *overrides);
// Adds the fault that makes the target break down on this sample, or sets `doubt`.
TAP_MUST_USE tap_status tap_search_target_failure(tap_fault_search *fault_search, size_t sample,
                                                  const char *target_failure);
// Goes on from the worst sample's analysis, whose error without taps is `error`, until the outputs
// are restored or nothing is left to try. Sets the report's culprits and fix.
TAP_MUST_USE tap_status tap_search_faults(tap_fault_search *fault_search,
                                          tap_sample_analysis *analysis, double error);

#endif
