// Plans a model's first stage for given input shapes without running anything. The later stages
// wait on data, so they cannot be built ahead.

#ifndef TAP_SESSION_AOT_H
#define TAP_SESSION_AOT_H

#include "formats/onnx/model.h"
#include "plan/partition.h"
#include "plan/specialize.h"
#include "session/overrides.h"

// Start with only `source` and `runtime` set. What it makes lives in the runtime's planning arena.
typedef struct tap_aot_planner {
    const tap_onnx_model *source;
    tap_runtime *runtime;
    bool shares_weights;
    tap_graph *graph;
    tap_stage stage;
    const tap_partition **made; // for the NPU, over all shapes; released already
    size_t made_count;
} tap_aot_planner;

// Refuses, with the cause, a graph that starts with a node that only running can size.
TAP_MUST_USE tap_status tap_aot_start(tap_aot_planner *aot, const tap_model *model);
// Whether an input's values decide shapes in the first stage.
bool tap_aot_needs_value(const tap_aot_planner *aot, size_t input);
// Only the inputs whose values are needed must have data.
TAP_MUST_USE tap_status tap_aot_build(tap_aot_planner *aot, const tap_tensor *const *inputs,
                                      tap_variant *variant);
// Gives the binaries for all that has been built. Graphs of different shapes that have the same
// layers are in one, and none passes the limit on a context.
TAP_MUST_USE tap_status tap_aot_share_weights(tap_aot_planner *aot, tap_variant *variants,
                                              size_t count);

#endif
