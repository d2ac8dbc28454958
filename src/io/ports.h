// A model's inputs, narrowed by the shapes that a user gives.

#ifndef TAP_IO_PORTS_H
#define TAP_IO_PORTS_H

#include "tensor/tensor.h"

// Reads "1x3x224x224" or "scalar".
TAP_MUST_USE tap_status tap_parse_shape(const char *text, tap_shape *shape);

// Copies the model's inputs and applies `shapes`, which may be NULL. A dimension that shares its
// name with one that was given takes that size too.
TAP_MUST_USE tap_status tap_ports_with_shapes(const tap_model *model, const char *shapes,
                                              tap_arena *arena, tap_port **ports);

// Also takes a name as Qualcomm's tools change it, if that fits only one input.
TAP_MUST_USE tap_status tap_find_listed_input(const tap_model *model, const char *name,
                                              size_t *index);

// The input that an unnamed tensor at `position` is for. Inputs with a default do not count.
TAP_MUST_USE tap_status tap_input_at_position(const tap_model *model, size_t position,
                                              size_t *index);

#endif
