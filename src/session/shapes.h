// The shapes of a model's inputs: checking them, and finding them among a compiled file's.

#ifndef TAP_SESSION_SHAPES_H
#define TAP_SESSION_SHAPES_H

#include "tensor/tensor.h"

// Refuses a shape that the port's declaration rules out.
TAP_MUST_USE tap_status tap_check_input_shape(const tap_port *port, const tap_shape *shape);

// "1x8_1x256". It is in `arena`, unless memory runs out.
const char *tap_shapes_text(tap_arena *arena, const tap_shape *shapes, size_t count);

// The index of a set of `count` shapes among the file's, or the number of those if it is not one.
size_t tap_find_shapes(const tap_compilation *file, const tap_shape *shapes, size_t count);
// The failure for a set that is not one. It lists those that are.
TAP_FAILURE tap_status tap_refuse_shapes(const tap_compilation *file, const tap_shape *shapes,
                                         size_t count);

#endif
