// The self-check: compares one run on the NPU with the CPU and, if it is off by more than rounding
// explains, finds the fewest nodes that it can to move. docs/self-check.md describes the method.

#ifndef TAP_SESSION_CHECK_CHECK_H
#define TAP_SESSION_CHECK_CHECK_H

#include "graph/graph.h"

typedef struct tap_check {
    // These describe the run.
    const tap_model *model;
    const tap_options *options; // the session's, with its threads as `shared_threads`
    const tap_graph *graph;     // a copy of the session's that has not run
    const tap_placement *placements;
    const tap_feed *feeds;
    size_t feed_count;
    uint64_t seed;
    const tap_value *const *outputs; // NULL if it stopped at a tensor that did not fit
    // By source index: why a node is to be on the CPU, or NULL. The check adds to it, with reasons
    // in `arena`.
    const char **mends;
    tap_arena *arena;
    // The check sets these.
    size_t builds;
    const tap_node *first_moved; // NULL if the run stands
} tap_check;

// With `no_fallback` among the options it stops at the first node that it would move.
TAP_MUST_USE tap_status tap_check_run(tap_check *check);

#endif
