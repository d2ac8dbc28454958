#include "backends/cpu/block_ops.h"

#include "kernels/gemm.h"
#include "ops/delegate.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/quantization.h"
#include "quant/linear.h"

tap_block_matrix tap_block_weights(const tap_node *node) {
    return tap_linear_matrix(tap_input(node, TAP_BLOCK_CODES), tap_input(node, TAP_BLOCK_SCALES),
                             tap_optional_input(node, TAP_BLOCK_ZERO_POINTS), TAP_BLOCK_DEPTH);
}

// The float op that makes the same sums.
static tap_delegate delegate_of(const tap_node *node, tap_value **inputs) {
    return (tap_delegate){node->op == &tap_op_block_conv ? &tap_op_conv : &tap_op_matmul,
                          node->params, inputs, 2};
}

static tap_status infer(const tap_node *node) {
    tap_value weights = tap_float_stand_in(node->inputs[TAP_BLOCK_CODES]);
    const tap_delegate product = delegate_of(node, (tap_value *[]){node->inputs[0], &weights});
    tap_shape shape;
    TAP_TRY(tap_delegate_infer(&product, &shape));
    tap_declare(node, 0, TAP_FLOAT32, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *codes = tap_input(node, TAP_BLOCK_CODES);
    const tap_tensor *bias = tap_optional_input(node, TAP_BLOCK_BIAS);
    tap_quantization q = tap_quantization_of(tap_input(node, TAP_BLOCK_SCALES),
                                             tap_optional_input(node, TAP_BLOCK_ZERO_POINTS));
    const bool has_blocks = q.scale.shape.rank > 1;
    tap_quantize_along(&q, has_blocks,
                       has_blocks ? codes->shape.dims[1] / q.scale.shape.dims[1] : 0,
                       codes->shape.rank);
    tap_value weights = tap_float_stand_in(node->inputs[TAP_BLOCK_CODES]);
    TAP_TRY(tap_tensor_allocate(&weights.tensor, scratch));
    tap_dequantize(codes, &q, &weights.tensor);

    const tap_delegate product = delegate_of(node, (tap_value *[]){node->inputs[0], &weights});
    tap_tensor sums;
    TAP_TRY(tap_delegate_evaluate(&product, TAP_FLOAT64, scratch, &sums));
    const int axis = node->op == &tap_op_block_conv ? 1 : sums.shape.rank - 1;
    const tap_lanes lanes = tap_lanes_of(&sums.shape, axis, axis + 1);
    for (size_t i = 0, count = tap_tensor_count(&sums); i < count; i++) {
        const double offset = bias ? tap_real_at(bias, i / lanes.inner % lanes.extent) : 0;
        tap_set_real(tap_output(node, 0), i, tap_real_at(&sums, i) + offset);
    }
    return NULL;
}

const tap_op tap_op_block_conv = {
    .name = "Conv",
    .inputs = {2, TAP_BLOCK_INPUTS},
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_conv_flops,
};

const tap_op tap_op_block_matmul = {
    .name = "MatMul",
    .inputs = {2, TAP_BLOCK_INPUTS},
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_matmul_flops,
};
