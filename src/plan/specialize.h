// Makes a stage static: gives every value its shape, and evaluates the shape arithmetic.

#ifndef TAP_PLAN_SPECIALIZE_H
#define TAP_PLAN_SPECIALIZE_H

#include "graph/split.h"
#include "plan/runtime.h"

// A stage, whose subgraph's outer inputs hold the tensors of the current run.
typedef struct tap_stage {
    tap_split_graph subgraph;
    const bool *is_keyed; // by input
} tap_stage;

typedef struct tap_static_stage {
    tap_graph *graph;    // only what is left to run
    tap_value **inputs;  // one per input of the stage; a keyed one is a constant
    tap_value **outputs; // one per output of the stage; may be constant too
    tap_node **shown;    // folded nodes whose outputs a tap should see
    size_t shown_count;
    tap_value **values; // by the ids of the stage's own values; in the planning arena
} tap_static_stage;

// Whether planning evaluates a node that has been inferred.
bool tap_should_fold(const tap_node *node);

// Reads the shapes of the stage's inputs and the values of its keyed ones, and nothing else. The
// graph is made in the runtime's planning arena; the result's lists and folded data are in `arena`.
TAP_MUST_USE tap_status tap_specialize(tap_runtime *runtime, const tap_stage *stage,
                                       tap_arena *arena, tap_static_stage *result);

#endif
