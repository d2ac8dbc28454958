// LinearAttention's operands.

#ifndef TAP_OPS_ATTENTION_LINEAR_ATTENTION_H
#define TAP_OPS_ATTENTION_LINEAR_ATTENTION_H

#include "ops/attention/heads.h"

// Each head of values has a state. Where an operand has fewer heads, neighbours share one.
typedef struct tap_linear_attention {
    tap_heads query;
    tap_heads key;
    tap_heads value;
    tap_heads decay;
    tap_heads beta;
    tap_heads output;
    double scale;
} tap_linear_attention;

TAP_MUST_USE tap_status tap_linear_attention_describe(const tap_node *node,
                                                      tap_linear_attention *o);

#endif
