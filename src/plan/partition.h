// Divides a static graph between the target backend and the fallback, and compiles the subgraphs.

#ifndef TAP_PLAN_PARTITION_H
#define TAP_PLAN_PARTITION_H

#include "graph/split.h"
#include "plan/memory.h"
#include "plan/runtime.h"

typedef struct tap_partition {
    tap_split_graph subgraph;
    tap_backend *backend;
    tap_executable *executable;
    // Left to the plan: its scratch, and then room for each input in case that arrives in another
    // storage.
    tap_lifetime *rooms;
    tap_coverage *coverage; // likewise: for each input and then each output, if it is on the NPU
} tap_partition;

// Gives few, large partitions in the order in which they run, and records each node's placement.
// Nodes that the target rejects while compiling move to the fallback. After a failure there is
// nothing to release.
TAP_MUST_USE tap_status tap_compile_partitions(tap_runtime *runtime, tap_graph *graph,
                                               tap_arena *arena, tap_partition **partitions,
                                               size_t *count);
void tap_release_partitions(const tap_partition *partitions, size_t count);

#endif
