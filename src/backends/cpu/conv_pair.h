// A convolution and the depthwise one that alone reads it, as one op.

#ifndef TAP_BACKENDS_CPU_CONV_PAIR_H
#define TAP_BACKENDS_CPU_CONV_PAIR_H

#include "backends/cpu/epilogue/epilogue.h"

// Either may have an epilogue.
typedef struct tap_conv_pair_params {
    const tap_op *ops[2];
    const void *params[2];
    size_t first_inputs; // the node's inputs are those of the first, then the second's but one
} tap_conv_pair_params;

extern const tap_op tap_op_conv_pair;

// The two as nodes of no graph. It points into itself, and at the pair's values.
typedef struct tap_conv_pair {
    tap_node first;
    tap_node second;
    tap_value between; // float32, without data
    tap_value *second_inputs[TAP_MAX_FUSED_INPUTS];
} tap_conv_pair;

TAP_MUST_USE tap_status tap_split_conv_pair(const tap_node *node, tap_conv_pair *pair);

#endif
