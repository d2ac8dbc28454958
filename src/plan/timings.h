// The time that each layer takes in one run.

#ifndef TAP_PLAN_TIMINGS_H
#define TAP_PLAN_TIMINGS_H

#include "base/map.h"
#include "graph/graph.h"

// Starts zeroed.
typedef struct tap_timings {
    bool is_on;
    bool is_short_of_memory;
    tap_arena arena;
    tap_timing *at;
    size_t count;
    tap_map by_identity;
} tap_timings;

// Describes a node, with no time. `node` may be NULL.
tap_timing tap_timing_of(const tap_node *node, const char *backend, const char *kernel);
// Adds to the entry that has the same strings, by address, or makes one.
void tap_timings_add(tap_timings *timings, const tap_timing *timing);
void tap_timings_clear(tap_timings *timings);

#endif
