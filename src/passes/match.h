// Small questions that patterns ask. All accept NULL, so that they can be chained.

#ifndef TAP_PASSES_MATCH_H
#define TAP_PASSES_MATCH_H

#include "ops/layers/normalization.h"

// The node that produces `value`, if it is an `op`.
tap_node *tap_produced_by(const tap_value *value, const tap_op *op);
// Input `index` of the node that produces `value`, if that is an `op`.
tap_value *tap_operand_of(const tap_value *value, const tap_op *op, size_t index);

// Whether `value` is a float constant with one element and at most `max_rank` axes. A higher rank
// could add axes to whatever it is combined with.
bool tap_is_scalar(const tap_value *value, int max_rank);
// Whether it is such a scalar, and as near to `number` as its type or seven digits allow.
bool tap_is_number(const tap_value *value, int max_rank, double number);

// If `value` is a reduction `op` that keeps its axes, over one axis or over the last few, sets the
// axes in `params` and returns what was reduced.
tap_value *tap_match_reduction(const tap_value *value, const tap_op *op, tap_norm_params *params);
// Whether `value` is x - op(x), over the axes in `params`.
bool tap_is_less_reduction(const tap_value *value, const tap_value *x, const tap_op *op,
                           const tap_norm_params *params);

#endif
