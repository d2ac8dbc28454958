// What the plans of one session share.

#ifndef TAP_PLAN_RUNTIME_H
#define TAP_PLAN_RUNTIME_H

#include "base/buffer.h"
#include "plan/backend.h"
#include "plan/coverage.h"

// Earlier stages always run, since later shapes depend on them.
typedef enum tap_extent {
    TAP_RUN_ALL,
    TAP_PLAN_LAST_STAGE,
    TAP_INFER_LAST_STAGE, // its outputs get only their types and shapes
} tap_extent;

typedef struct tap_runtime {
    tap_environment environment;
    tap_backend *target;
    tap_backend *fallback;         // runs whatever the target does not; may be the target itself
    tap_placement *placements;     // by source index; the strings last as long as the model
    tap_weight_store *own_weights; // for constants that do not live as long as the model; or NULL
    tap_buffer scratch;            // plans run one at a time, so they all use this
    tap_arena planning_arena;      // holds what is needed only while one plan is made
    size_t partitions;             // run since the session last cleared these two
    size_t crossing_bytes;
    // By source index: why the self-check keeps a node on the fallback, or NULL. May be NULL.
    const char **mends;
    tap_watch watch;
    uint64_t seed; // of this run's random ops
    int64_t trips; // of Loop and Scan, in this run
} tap_runtime;

// Records where the source nodes of `node` run.
static inline void tap_place(tap_runtime *runtime, const tap_node *node, tap_placement placement) {
    for (size_t i = 0; i < node->origin.count; i++) {
        runtime->placements[node->origin.sources[i]->index] = placement;
    }
}

#endif
