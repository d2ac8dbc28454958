// Checking and reading the many optional operands that network layers have.

#ifndef TAP_OPS_OPERANDS_H
#define TAP_OPS_OPERANDS_H

#include "ops/rules.h"

// Refuses an input of any other shape. One that is left out passes.
TAP_MUST_USE tap_status tap_require_dims(const tap_node *node, size_t input, tap_shape shape);
// Refuses an input that holds floats. One that is left out passes.
TAP_MUST_USE tap_status tap_require_whole(const tap_node *node, size_t input);
// Refuses a value, read from an input, that is not from 0 to `limit - 1`.
TAP_MUST_USE tap_status tap_require_below(const tap_node *node, size_t input, int64_t value,
                                          int64_t limit);

// An input's elements widened or, if it is left out, `count` zeros. NULL if memory runs out.
double *tap_reals_or_zeros(const tap_node *node, size_t input, size_t count, tap_arena *arena);

#endif
