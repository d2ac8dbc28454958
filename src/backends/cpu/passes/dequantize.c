#include "backends/cpu/epilogue/epilogue.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/quant_params.h"
#include "ops/quantized/weights.h"

// It is compared as bytes, so every member is a whole word.
typedef struct packing_key {
    int64_t dtype;
    int64_t axis;
    int64_t block;
    int64_t dims[TAP_MAX_RANK];
} packing_key;

static void dequantize(const tap_packing *packing, const tap_tensor *codes, void *packed) {
    const packing_key *r = packing->packing_key;
    const tap_value *zero_point = packing->extra_inputs[1];
    tap_quantization q = tap_quantization_of(&packing->extra_inputs[0]->tensor,
                                             zero_point ? &zero_point->tensor : NULL);
    tap_quantize_along(&q, (int)r->axis, r->block, codes->shape.rank);
    tap_tensor real_values = tap_tensor_plain((tap_dtype)r->dtype, &codes->shape);
    real_values.data = packed;
    tap_dequantize(codes, &q, &real_values);
}

static tap_status fold(const tap_rewriter *rewriter, tap_node *node) {
    const tap_environment *environment = tap_cpu_of(rewriter)->base.environment;
    tap_value *y = node->outputs[0];
    const tap_quantization q = tap_linear_quantization(node);
    packing_key r = {y->tensor.dtype, q.axis, q.block};
    for (int axis = 0; axis < y->tensor.shape.rank; axis++) {
        r.dims[axis] = y->tensor.shape.dims[axis];
    }
    const tap_packing packing = {dequantize,
                                 tap_tensor_bytes(&y->tensor),
                                 &r,
                                 sizeof r,
                                 {node->inputs[1], tap_input_value(node, 2)}};
    const void *real_values = NULL;
    TAP_TRY(tap_pack_constant(environment, node->inputs[0], &packing, rewriter->graph->arena,
                              &real_values));
    const bool is_stored = tap_is_stored(node->inputs[0], &packing);
    return tap_patch_constant(rewriter, "dequantise a constant", node, real_values,
                              is_stored ? TAP_VALUE_WEIGHT : TAP_VALUE_FOLDED);
}

static bool has_fixed_quant_params(const tap_node *node) {
    return tap_has_quant_params(node) && tap_inputs_are_constant(node, 1);
}

static tap_status fuse_pair(const tap_rewriter *rewriter, tap_node *node) {
    const tap_node *quantize = node->inputs[0]->producer;
    if (!quantize || !tap_is_quantize(quantize) || !has_fixed_quant_params(quantize) ||
        !has_fixed_quant_params(node) || !tap_tensor_count(tap_output(node, 0))) {
        return NULL;
    }
    const tap_quant_params quant = tap_quant_params_of(node);
    const tap_quant_params first = tap_quant_params_of(quantize);
    if (quant.scale != first.scale || quant.zero_point != first.zero_point) {
        return NULL;
    }
    const tap_unary_params f = {TAP_UNARY_FAKE_QUANTIZE, quant.low - quant.zero_point,
                                quant.high - quant.zero_point, quant.scale};
    const tap_elementwise_params own = {{1, {{.unary = f, .input = TAP_NO_INPUT}}}, node->op->name};
    const void *params = tap_arena_copy(rewriter->graph->arena, &own, sizeof own);
    TAP_CHECK_ALLOC(params);
    return tap_patch_node(rewriter, "fuse Q/DQ into a fake quantisation", node,
                          &(tap_node_spec){&tap_op_elementwise, params, NULL, quantize->inputs, 1});
}

// Adds each dequantising node to the origin of its readers, since it is about to be folded away.
static tap_status credit_readers(const tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (tap_is_dequantized_constant(node->inputs[i]) && !node->inputs[i]->is_output) {
                TAP_TRY(tap_node_absorb(rewriter->graph, node, node->inputs[i]->producer));
            }
        }
    }
    return NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_TRY(credit_readers(rewriter));
    TAP_EACH_NODE (node, rewriter->graph) {
        if (tap_is_dequantized_constant(node->outputs[0]) && !node->outputs[0]->is_output) {
            TAP_TRY(fold(rewriter, node));
            node->outputs[0]->is_dequantized = true;
        } else if (tap_is_dequantize(node)) {
            TAP_TRY(fuse_pair(rewriter, node));
        }
    }
    return NULL;
}

static tap_status dequantize_for_rounding(tap_rewriter *rewriter) {
    const tap_backend *backend = &tap_cpu_of(rewriter)->base;
    TAP_EACH_NODE (node, rewriter->graph) {
        tap_weight_view unused;
        if (tap_rounds_weights(node, backend->type->weight_scheme, backend->weights, &unused) &&
            node->inputs[1]->producer) {
            TAP_TRY(tap_node_absorb(rewriter->graph, node, node->inputs[1]->producer));
            TAP_TRY(fold(rewriter, node->inputs[1]->producer));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_dequantize_for_rounding = {"dequantise weights for rounding",
                                                       dequantize_for_rounding};
const tap_pass tap_cpu_pass_fold_dequantize = {"fold DequantizeLinear", run, .fuses = true};
