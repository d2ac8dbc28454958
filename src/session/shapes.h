// The shapes of a model's inputs: checking them, and finding them among a compiled file's.

#ifndef TAP_SESSION_SHAPES_H
#define TAP_SESSION_SHAPES_H

#include "tensor/tensor.h"

TAP_MUST_USE tap_status tap_check_input_type(const tap_port *port, tap_dtype dtype);
// Refuses a shape that the port's declaration rules out. That of a resizable one settles only its
// rank, and not even that if it is a scalar.
TAP_MUST_USE tap_status tap_check_input_shape(const tap_port *port, bool is_resizable,
                                              const tap_shape *shape);

// "1x8_1x256". It is in `arena`, unless memory runs out.
const char *tap_shapes_text(tap_arena *arena, const tap_shape *shapes, size_t count);

// `value` is plain.
bool tap_has_value(const tap_tensor *input, const tap_tensor *value);
// Whether the inputs have the shapes of one of the file's sets and, where that has any, its values.
bool tap_inputs_match(const tap_compilation *file, size_t set, const tap_tensor *const *inputs,
                      size_t count);
// Finds the set for a run's inputs. The failure says what the file has.
TAP_MUST_USE tap_status tap_find_set(const tap_compilation *file, const tap_port *ports,
                                     const tap_tensor *const *inputs, size_t count, size_t *set);

#endif
