#include "backends/cpu/block_ops.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/winograd/tiling.h"
#include "ops/layers/matmul.h"
#include "ops/quantized/linear.h"

// Smaller weights cost little memory as floats, and those can be joined with a neighbour.
enum { FEWEST_WEIGHTS = 1 << 14 };
// Winograd needs floats, and several times as many. It must save at least this much to be worth it.
#define LEAST_WINOGRAD_GAIN 1.25

static bool has_kernel_blocks(const tap_value *weights) {
    if (!tap_is_dequantized_constant(weights) || weights->tensor.dtype != TAP_FLOAT32 ||
        weights->tensor.shape.rank < 2 || tap_tensor_count(&weights->tensor) < FEWEST_WEIGHTS) {
        return false;
    }
    const tap_node *source = weights->producer;
    const tap_quantization q = tap_linear_quantization(source);
    const bool fits = q.block ? q.axis == 1 && q.block % TAP_BLOCK_DEPTH == 0 &&
                                    weights->tensor.shape.dims[1] % q.block == 0
                              : q.axis == 0;
    return fits && tap_dtype_bits(tap_input(source, 0)->dtype) <= 8 &&
           (q.block || tap_input(source, 1)->shape.rank <= 1);
}

static bool multiplies_by_rows(const tap_node *node) {
    const tap_gemm_params *params = node->params;
    const tap_tensor *bias = tap_optional_input(node, 2);
    return node->op == &tap_op_gemm && params->transB && !params->transA && params->alpha == 1 &&
           (!bias || (params->beta == 1 && bias->shape.rank == 1 &&
                      bias->shape.dims[0] == tap_input(node, 1)->shape.dims[0]));
}

static tap_status suits_blocks(const tap_cpu *cpu, const tap_node *node, bool *suits) {
    *suits = node->op == &tap_op_conv ? !tap_conv_is_depthwise(node) : multiplies_by_rows(node);
    if (*suits && node->op == &tap_op_conv &&
        ((const tap_window_params *)node->params)->group == 1) {
        tap_window window;
        TAP_TRY(tap_conv_window(node, node->params, &window));
        *suits = tap_choose_tiling(cpu, node, &window).gain < LEAST_WINOGRAD_GAIN;
    }
    return NULL;
}

static tap_status keep_blocks(const tap_rewriter *rewriter, tap_node *node) {
    bool suits = false;
    TAP_TRY(suits_blocks(tap_cpu_of(rewriter), node, &suits));
    const tap_node *source = node->inputs[1]->producer;
    tap_value *inputs[] = {node->inputs[0], source->inputs[0], tap_input_value(node, 2),
                           source->inputs[1], tap_input_value(source, 2)};
    const tap_node_spec product = {node->op == &tap_op_conv ? &tap_op_block_conv
                                                            : &tap_op_block_matmul,
                                   node->params, NULL, inputs, TAP_BLOCK_INPUTS};
    return suits ? tap_patch_node(rewriter, "keep weights as codes", node, &product) : NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op->flops && has_kernel_blocks(tap_input_value(node, 1)) &&
            tap_is_tunable(node)) {
            TAP_TRY(keep_blocks(rewriter, node));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_keep_blocks = {"keep weights as codes", run, .fuses = true};
