// Lets one op hand part of its work to another, through a node that is in no graph.

#ifndef TAP_OPS_DELEGATE_H
#define TAP_OPS_DELEGATE_H

#include "ops/op.h"

// A use of an op with one output.
typedef struct tap_delegate {
    const tap_op *op;
    const void *params;
    tap_value **inputs;
    size_t input_count;
} tap_delegate;

// A float32 value without data, whose shape and name are those of `value`. A delegate's refusals
// then name the user's tensor.
tap_value tap_float_stand_in(const tap_value *value);

// Gives the output's shape, within the limits.
TAP_MUST_USE tap_status tap_delegate_infer(const tap_delegate *delegate, tap_shape *shape);
// Gives the output in `scratch`, rounded once to `dtype`, which must be a float type.
TAP_MUST_USE tap_status tap_delegate_evaluate(const tap_delegate *delegate, tap_dtype dtype,
                                              tap_arena *scratch, tap_tensor *result);

#endif
