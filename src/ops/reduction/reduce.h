// The Reduce ops. Their axes are the optional input 1.

#ifndef TAP_OPS_REDUCTION_REDUCE_H
#define TAP_OPS_REDUCTION_REDUCE_H

#include "ops/op.h"

typedef struct tap_reduce_params {
    int64_t keepdims;
    int64_t noop_with_empty_axes;
} tap_reduce_params;

// The axes that a node reduces, one bit each.
TAP_MUST_USE tap_status tap_reduce_axes(const tap_node *node, unsigned *axes);

#endif
