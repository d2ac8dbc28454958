// A node that runs on the host between stages, because only running it tells its outputs' shapes.

#ifndef TAP_PLAN_DYNAMIC_H
#define TAP_PLAN_DYNAMIC_H

#include "plan/cache.h"

typedef struct tap_dynamic {
    tap_runtime *runtime;
    tap_split_graph subgraph; // holds the one node
    tap_slot *slots;          // by the ids of the subgraph's values
    tap_slot *slices;         // by the node's inputs: what a Scan gives its body on one trip
    // The creator sets these two, and owns the programs: one for each of the node's bodies.
    struct tap_program **bodies;
    tap_status (*run_body)(struct tap_program *body, tap_extent extent);
    tap_tensor *declared; // the first body's outputs as the model declares them
} tap_dynamic;

// Lives in the subgraph's arena. Release it even after a failure.
TAP_MUST_USE tap_status tap_dynamic_create(tap_runtime *runtime, const tap_split_graph *subgraph,
                                           tap_dynamic **dynamic);
// Accepts NULL.
void tap_dynamic_release(tap_dynamic *dynamic);

// Leaves the subgraph's outer outputs in `outer_slots`, which is indexed by their ids.
TAP_MUST_USE tap_status tap_dynamic_run(tap_dynamic *dynamic, tap_slot *outer_slots);

// Runs an If, Loop or Scan whose inputs are plain, and sets its outputs to tensors that are valid
// until it runs again.
TAP_MUST_USE tap_status tap_run_control(tap_dynamic *dynamic);

#endif
