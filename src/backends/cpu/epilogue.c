#include "backends/cpu/epilogue.h"

#include <math.h>

#include "graph/rewrite.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"

const tap_op tap_op_cpu_conv = {.name = "Conv", .flops = tap_conv_flops};
const tap_op tap_op_cpu_matmul = {.name = "MatMul", .flops = tap_matmul_flops};

// Whether `value`, added to the output of `node`, gives each channel or column one number.
static bool is_bias(const tap_value *value, const tap_op *op, const tap_node *node) {
    const tap_shape *output = &tap_output(node, 0)->shape;
    const bool has_columns = op == &tap_op_cpu_conv || tap_input(node, 1)->shape.rank > 1;
    if (!has_columns || value->tensor.shape.rank > output->rank) {
        return false;
    }
    const int axis = op == &tap_op_cpu_conv ? 1 : output->rank - 1;
    const int64_t size = tap_shape_pad(&value->tensor.shape, output->rank).dims[axis];
    return size == output->dims[axis] && tap_tensor_count(&value->tensor) == (size_t)size;
}

static bool is_residual(const tap_value *value, const tap_node *node) {
    return tap_shape_equal(&value->tensor.shape, &tap_output(node, 0)->shape);
}

static tap_status become(tap_graph *graph, tap_node *root, const tap_op *op, const char *name,
                         const tap_fused_params *params, tap_value *const inputs[4]) {
    const void *kept = tap_arena_copy(graph->arena, params, sizeof *params);
    TAP_CHECK_ALLOC(kept);
    return tap_graph_fuse(graph, root, &(tap_fusion){op, kept, name, inputs, 4});
}

static tap_status adopt(tap_graph *graph, tap_node *node) {
    const tap_op *op = node->op == &tap_op_conv ? &tap_op_cpu_conv : &tap_op_cpu_matmul;
    tap_value *inputs[4] = {node->inputs[0], node->inputs[1], tap_input_value(node, 2)};
    if (node->op == &tap_op_gemm) {
        const tap_gemm_params *gemm = node->params;
        tap_value *c = inputs[TAP_BIAS_INPUT];
        if (gemm->alpha != 1 || (c && gemm->beta != 1)) {
            return NULL;
        }
        if (c && !is_bias(c, op, node)) {
            if (!is_residual(c, node)) {
                return NULL;
            }
            inputs[TAP_BIAS_INPUT] = NULL;
            inputs[TAP_RESIDUAL_INPUT] = c;
        }
    }
    const tap_fused_params params = {node->params, false, {TAP_UNARY_CLAMP, -INFINITY, INFINITY}};
    return become(graph, node, op, node->name, &params, inputs);
}

// The fused node that produces `value`, if nothing else reads that and it has no activation yet.
static const tap_node *open_producer(const tap_value *value) {
    const tap_node *node = tap_private_producer(value, &tap_op_cpu_conv);
    node = node ? node : tap_private_producer(value, &tap_op_cpu_matmul);
    return node && !((const tap_fused_params *)node->params)->has_activation ? node : NULL;
}

static tap_status absorb_add(tap_graph *graph, tap_node *add) {
    for (size_t side = 0; side < 2; side++) {
        const tap_node *fused = open_producer(add->inputs[side]);
        tap_value *addend = add->inputs[1 - side];
        if (!fused || fused->inputs[TAP_RESIDUAL_INPUT]) {
            continue;
        }
        tap_value *inputs[4] = {fused->inputs[0], fused->inputs[1], fused->inputs[TAP_BIAS_INPUT]};
        if (!inputs[TAP_BIAS_INPUT] && is_bias(addend, fused->op, fused)) {
            inputs[TAP_BIAS_INPUT] = addend;
        } else if (is_residual(addend, fused)) {
            inputs[TAP_RESIDUAL_INPUT] = addend;
        } else {
            continue;
        }
        return become(graph, add, fused->op, fused->name, fused->params, inputs);
    }
    return NULL;
}

static tap_status absorb_activation(tap_graph *graph, tap_node *node) {
    const tap_node *fused = open_producer(node->inputs[0]);
    tap_activation activation;
    if (!fused || !tap_activation_of(node, &activation)) {
        return NULL;
    }
    const tap_fused_params params = {((const tap_fused_params *)fused->params)->base, true,
                                     activation};
    return become(graph, node, fused->op, fused->name, &params, fused->inputs);
}

tap_status tap_form_epilogues(tap_graph *graph, bool fuses) {
    TAP_EACH_NODE (node, graph) {
        if (!tap_is_tunable(node)) {
            continue;
        }
        if (node->op == &tap_op_conv || node->op == &tap_op_matmul || node->op == &tap_op_gemm) {
            TAP_TRY(adopt(graph, node));
        } else if (fuses) {
            TAP_TRY(node->op == &tap_op_add ? absorb_add(graph, node)
                                            : absorb_activation(graph, node));
        }
    }
    return NULL;
}
