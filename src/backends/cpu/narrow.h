// Tensors that are stored in 16 bits while the arithmetic stays wide. A step that meets one runs on
// a copy of its node whose tensors are wide copies in the workspace, so no routine or op needs to
// know about them.

#ifndef TAP_BACKENDS_CPU_NARROW_H
#define TAP_BACKENDS_CPU_NARROW_H

#include "backends/cpu/routine.h"

// Stores float32 results as float16, except those that a later shape depends on, and those made
// from constants alone, such as a Range of positions.
void tap_store_as_f16(tap_graph *graph);

// Gives a node with the tensors that `routine` takes: every float as aligned float32, but for the
// inputs that it lists. With no routine, each is stored in its own type. That is the node itself if
// it needs no change, as one does not that only moves elements between tensors stored alike.
TAP_MUST_USE tap_status tap_widen_node(const tap_cpu *cpu, tap_arena *arena, const tap_node *node,
                                       const tap_routine *routine, const tap_node **wide);

// Given a step that is ready to run an FP32 copy of `node`, makes it run `node`.
TAP_MUST_USE tap_status tap_wrap_wide_step(const tap_cpu *cpu, tap_arena *arena,
                                           const tap_node *node, tap_step *step);

#endif
