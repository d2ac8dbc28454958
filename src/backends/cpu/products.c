#include "backends/cpu/products.h"

#include "backends/cpu/routine.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/matmul_nbits.h"

const tap_op tap_op_integer_conv = {
    .name = "Conv",
    .inputs = {2, TAP_INTEGER_INPUTS},
    .flops = tap_conv_flops,
};

const tap_op tap_op_integer_matmul = {
    .name = "MatMul",
    .inputs = {2, TAP_INTEGER_INPUTS},
    .flops = tap_matmul_flops,
};

const tap_op tap_op_snap = {.name = "DequantizeLinear", .inputs = {1, 1}};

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

static bool is_undilated(const tap_node *node) {
    const tap_ints dilations = ((const tap_window_params *)node->params)->dilations;
    for (size_t i = 0; i < dilations.count; i++) {
        if (dilations.at[i] != 1) {
            return false;
        }
    }
    return true;
}

bool tap_runs_as_product(const tap_node *node) {
    if (!tap_is_tunable(node)) {
        return tap_is_integer_product(node);
    }
    const tap_op *op = node->op;
    return op == &tap_op_conv || op == &tap_op_matmul || op == &tap_op_gemm ||
           tap_is_integer_product(node) || (op == &tap_op_conv_transpose && is_undilated(node)) ||
           (op == &tap_op_fused_matmul && !tap_transposes_batches(node)) ||
           (op == &tap_op_tiled_matmul && tap_is_constant(node->inputs[1])) ||
           (op == &tap_op_matmul_nbits && has_kernel_blocks(node));
}
