#include "backends/cpu/products.h"

#include "backends/cpu/block_ops.h"
#include "backends/cpu/epilogue/epilogue.h"
#include "backends/cpu/routine.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/matmul_nbits.h"

static bool has_kernel_blocks(const tap_node *node) {
    const tap_nbits_params *params = node->params;
    for (size_t i = 1; i < TAP_NBITS_BLOCK_INDICES; i++) {
        if (tap_input_value(node, i) && !tap_is_constant(node->inputs[i])) {
            return false;
        }
    }
    const tap_tensor *zero_points = tap_optional_input(node, TAP_NBITS_ZERO_POINTS);
    return params->block_size % TAP_BLOCK_DEPTH == 0 && tap_tensor_count(tap_input(node, 1)) &&
           !tap_input_value(node, TAP_NBITS_BLOCK_INDICES) &&
           (!zero_points || zero_points->dtype == TAP_UINT8);
}

bool tap_may_round_activations(const tap_node *node) {
    if (node->constraint != TAP_UNCONSTRAINED) {
        return false;
    }
    if (node->op == &tap_op_matmul_nbits) {
        const tap_nbits_params *params = node->params;
        return params->accuracy_level == TAP_NBITS_INT8_ACCURACY && has_kernel_blocks(node);
    }
    return node->op == &tap_op_tiled_matmul && tap_is_constant(node->inputs[1]) &&
           !tap_dtype_is_float(tap_input(node, 1)->dtype);
}

// If a stride and a dilation share a factor, some outputs meet no tap and others several phases.
static bool has_distinct_phases(const tap_node *node) {
    const tap_window_params *params = node->params;
    for (size_t i = 0; i < tap_min_size(params->dilations.count, params->strides.count); i++) {
        int64_t divisor = params->dilations.at[i];
        for (int64_t rest = params->strides.at[i]; rest;) {
            const int64_t next = divisor % rest;
            divisor = rest;
            rest = next;
        }
        if (divisor != 1) {
            return false;
        }
    }
    return true;
}

static bool is_gemm(const tap_node *node) {
    return node->op == &tap_op_gemm ||
           (node->op == &tap_op_fused_matmul && !tap_transposes_batches(node));
}

bool tap_is_scaled_product(const tap_node *node) {
    return is_gemm(node) &&
           (((const tap_gemm_params *)node->params)->alpha != 1 || tap_input_value(node, 2));
}

static bool is_float_product(const tap_node *node) {
    const tap_op *op = node->op;
    return op == &tap_op_conv || op == &tap_op_matmul ||
           (is_gemm(node) && !tap_is_scaled_product(node)) ||
           (op == &tap_op_conv_transpose && has_distinct_phases(node)) ||
           (op == &tap_op_tiled_matmul && tap_is_constant(node->inputs[1])) ||
           (op == &tap_op_matmul_nbits && has_kernel_blocks(node));
}

const tap_op *tap_product_op(const tap_node *node) {
    if (node->op == &tap_op_fused) {
        return ((const tap_fused_params *)node->params)->op;
    }
    const bool is_product = tap_is_integer_product(node) || tap_is_block_product(node) ||
                            (is_float_product(node) && tap_is_tunable(node));
    return is_product ? node->op : NULL;
}
