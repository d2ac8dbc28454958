// Runs a graph's nodes one at a time, in any order, on the CPU backend.

#ifndef TAP_QUANTIZER_SIMULATION_STEPPER_H
#define TAP_QUANTIZER_SIMULATION_STEPPER_H

#include "plan/program.h"

// Starts zeroed, and must not move. Close it even after a failure.
typedef struct tap_stepper {
    tap_runtime runtime;
    tap_plan_cache cache;
    tap_arena arena;
    struct tap_step *steps; // by node id
    size_t step_count;
} tap_stepper;

TAP_MUST_USE tap_status tap_stepper_open(tap_stepper *stepper, const tap_model *model,
                                         const tap_graph *graph, tap_threads *threads);
void tap_stepper_close(tap_stepper *stepper);

// `operands` has one for each of the node's inputs. Those that are constants in a node's first step
// stay so in all. Its results go into `values`, by id, in any dense storage, and are valid until
// its next step.
TAP_MUST_USE tap_status tap_step(tap_stepper *stepper, const tap_node *node,
                                 const tap_value *operands, tap_tensor *values);

#endif
