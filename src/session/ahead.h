// Plans a model's first stage for given input shapes without running anything. The later stages
// wait on data, so they cannot be built ahead.

#ifndef TAP_SESSION_AHEAD_H
#define TAP_SESSION_AHEAD_H

#include "onnx/compiled_file.h"
#include "plan/partition.h"
#include "plan/specialize.h"

// Start with only `source` and `runtime` set. What it makes lives in the runtime's workshop.
typedef struct tap_ahead {
    const tap_onnx_model *source;
    tap_runtime *runtime;
    bool shares_weights;
    tap_graph *graph;
    tap_stage stage;
    tap_map written;            // the source's nodes by name
    const tap_partition **made; // for the NPU, over all shapes; released already
    size_t made_count;
} tap_ahead;

// Refuses, with the cause, a graph whose first stage waits on data too.
TAP_MUST_USE tap_status tap_ahead_start(tap_ahead *ahead, const tap_graph *graph);
// `shapes` has one for each input.
TAP_MUST_USE tap_status tap_ahead_build(tap_ahead *ahead, const tap_shape *shapes,
                                        tap_variant *variant, tap_aliases *aliases);

#endif
