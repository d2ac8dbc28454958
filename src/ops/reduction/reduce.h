// The parameters of the reductions. The axes of the Reduce ops are their optional input 1.

#ifndef TAP_OPS_REDUCTION_REDUCE_H
#define TAP_OPS_REDUCTION_REDUCE_H

#include "ops/op.h"

typedef struct tap_reduce_params {
    int64_t keepdims;
    int64_t noop_with_empty_axes;
} tap_reduce_params;

// ArgMax and ArgMin.
typedef struct tap_arg_params {
    int64_t axis;
    int64_t keepdims;
    int64_t select_last_index;
} tap_arg_params;

typedef struct tap_top_k_params {
    int64_t axis;
    int64_t largest;
} tap_top_k_params;

typedef struct tap_cumulative_params {
    int64_t axis; // for the op that has no input for it
    int64_t exclusive;
    int64_t reverse;
} tap_cumulative_params;

// The axes that a node reduces, one bit each.
TAP_MUST_USE tap_status tap_reduce_axes(const tap_node *node, unsigned *axes);

// The size of the axis that a CumSum runs along, or 0 unless that axis is constant and in range.
int64_t tap_cum_sum_length(const tap_node *node);

#endif
