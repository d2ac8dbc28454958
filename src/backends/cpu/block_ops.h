// Float products whose weights stay the model's codes. They have the parameters of Conv and of a
// Gemm whose B is transposed, and quant/linear.h describes the weights.

#ifndef TAP_BACKENDS_CPU_BLOCK_OPS_H
#define TAP_BACKENDS_CPU_BLOCK_OPS_H

#include "ops/op.h"
#include "quant/blocks.h"

extern const tap_op tap_op_block_conv;
extern const tap_op tap_op_block_matmul;

// The inputs after the activations. The bias and the zero points may be left out.
enum {
    TAP_BLOCK_CODES = 1,
    TAP_BLOCK_BIAS,
    TAP_BLOCK_SCALES,
    TAP_BLOCK_ZERO_POINTS,
    TAP_BLOCK_INPUTS
};

static inline bool tap_is_block_product(const tap_node *node) {
    return node->op == &tap_op_block_conv || node->op == &tap_op_block_matmul;
}

tap_block_matrix tap_block_weights(const tap_node *node);

#endif
