// The inputs of the ops that multiply 8-bit codes, which each have their own order.

#ifndef TAP_OPS_QUANTIZED_INTEGER_PRODUCT_H
#define TAP_OPS_QUANTIZED_INTEGER_PRODUCT_H

#include "ops/op.h"

typedef enum tap_product_role {
    TAP_NO_ROLE,
    TAP_ROLE_A,
    TAP_ROLE_A_SCALE,
    TAP_ROLE_A_ZERO_POINT,
    TAP_ROLE_B,
    TAP_ROLE_B_SCALE,
    TAP_ROLE_B_ZERO_POINT,
    TAP_ROLE_Y_SCALE,
    TAP_ROLE_Y_ZERO_POINT,
    TAP_ROLE_SUM_BIAS,  // int32, added to the sums
    TAP_ROLE_REAL_BIAS, // added once they are scaled
    TAP_ROLE_COUNT,
} tap_product_role;

// Conv, MatMul or Gemm, whose parameters the node has; NULL if it is none of these ops.
const tap_op *tap_summing_op(const tap_node *node);
// NULL if the node has no such input.
tap_value *tap_input_in_role(const tap_node *node, tap_product_role wanted);

#endif
