// A subgraph as a model of its own: what it should give, and what the target gives.

#ifndef TAP_DEBUG_REPRODUCER_CANDIDATE_H
#define TAP_DEBUG_REPRODUCER_CANDIDATE_H

#include "debug/reproducer/subgraph.h"

// Start with `subgraph` set, and release it even after a failure.
typedef struct tap_reproducer_candidate {
    const tap_subgraph *subgraph;
    tap_arena arena;
    tap_bytes file;
    tap_expected_outputs right;
    const char *target_failure; // of the target, or NULL
    double error;               // of its outputs, if there was none
} tap_reproducer_candidate;

// Sets `right`, from a run on the reference.
TAP_MUST_USE tap_status tap_candidate_solve(const tap_debug_context *context,
                                            tap_reproducer_candidate *candidate);
// Does that, and runs it on the context's target, without that target's overrides.
TAP_MUST_USE tap_status tap_candidate_try(const tap_debug_context *context,
                                          tap_reproducer_candidate *candidate, size_t *builds);
void tap_candidate_release(tap_reproducer_candidate *candidate);

#endif
