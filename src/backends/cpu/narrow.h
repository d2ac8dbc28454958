// Tensors that are stored in 16 bits while the arithmetic stays wide. A step that meets one runs on
// a twin of its node whose tensors are wide copies in the workspace, so no routine or op needs to
// know about them.

#ifndef TAP_BACKENDS_CPU_NARROW_H
#define TAP_BACKENDS_CPU_NARROW_H

#include "backends/cpu/routine.h"

// Stores float32 results as float16, except those that a later shape depends on, and those made
// from constants alone, such as a Range of positions.
void tap_store_as_halves(tap_graph *graph);

// Gives a node whose tensors are all stored in their own types or, if `as_float32`, with every
// float as float32. That is the node itself if it needs no change. Constants in `kept_inputs`,
// which has TAP_INPUT bits, are left as they are; the others are aligned if `as_float32`. A node
// that only moves elements needs no float32, and so no change, if its tensors are stored alike.
TAP_MUST_USE tap_status tap_widen_node(const tap_cpu *cpu, tap_arena *arena, const tap_node *node,
                                       bool as_float32, unsigned kept_inputs,
                                       const tap_node **wide);

// Given a step that is ready to run a wide twin of `node`, makes it run `node`.
TAP_MUST_USE tap_status tap_wrap_wide_step(const tap_cpu *cpu, tap_arena *arena,
                                           const tap_node *node, tap_step *step);

#endif
