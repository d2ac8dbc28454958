// The ops into which the CPU backend turns every product of 8-bit codes.

#ifndef TAP_BACKENDS_CPU_INTEGER_OPS_H
#define TAP_BACKENDS_CPU_INTEGER_OPS_H

#include "ops/op.h"

// A Conv, and a MatMul or Gemm, that sum 8-bit codes exactly and give float32. They keep the
// parameters of those ops, but for alpha and beta.
extern const tap_op tap_op_integer_conv;
extern const tap_op tap_op_integer_matmul;

// Their inputs. All but A and B are optional. B and what belongs to it are constant, with one
// element or one for each column; what belongs to A has one element.
enum {
    TAP_INTEGER_A, // codes, or floats to be quantised as the next two say
    TAP_INTEGER_B,
    TAP_INTEGER_BIAS, // floats, added last
    TAP_INTEGER_A_SCALE,
    TAP_INTEGER_A_ZERO_POINT,
    TAP_INTEGER_B_SCALE,
    TAP_INTEGER_B_ZERO_POINT,
    TAP_INTEGER_SUM_BIAS, // int32, added to the sums
    TAP_INTEGER_INPUTS,
};

static inline bool tap_is_integer_product(const tap_node *node) {
    return node->op == &tap_op_integer_conv || node->op == &tap_op_integer_matmul;
}

#endif
