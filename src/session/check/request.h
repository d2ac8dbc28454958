// The run that the self-check is to compare with the CPU, and what the check found.

#ifndef TAP_SESSION_CHECK_REQUEST_H
#define TAP_SESSION_CHECK_REQUEST_H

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

#endif
