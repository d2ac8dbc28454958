#include "backends/cpu/passes/dequantize.h"

#include "backends/cpu/grid.h"
#include "backends/cpu/products.h"
#include "graph/rewrite.h"

// It is compared as bytes, so every member is a whole word.
typedef struct recipe {
    int64_t dtype;
    int64_t axis;
    int64_t block;
    int64_t dims[TAP_MAX_RANK];
} recipe;

static void dequantize(const tap_packing *packing, const tap_tensor *codes, void *packed) {
    const recipe *r = packing->recipe;
    const tap_value *zero_point = packing->companions[1];
    tap_quantization q = tap_quantization_of(&packing->companions[0]->tensor,
                                             zero_point ? &zero_point->tensor : NULL);
    tap_quantize_along(&q, (int)r->axis, r->block, codes->shape.rank);
    tap_tensor reals = tap_tensor_plain((tap_dtype)r->dtype, &codes->shape);
    reals.data = packed;
    tap_dequantize(codes, &q, &reals);
}

static tap_status fold(tap_graph *graph, tap_node *node, tap_weight_store *store) {
    tap_value *y = node->outputs[0];
    const tap_quantization q = tap_linear_quantization(node);
    recipe r = {y->tensor.dtype, q.axis, q.block};
    for (int axis = 0; axis < y->tensor.shape.rank; axis++) {
        r.dims[axis] = y->tensor.shape.dims[axis];
    }
    const tap_packing packing = {dequantize,
                                 tap_tensor_bytes(&y->tensor),
                                 &r,
                                 sizeof r,
                                 {node->inputs[1], tap_input_value(node, 2)}};
    const void *reals = NULL;
    TAP_TRY(tap_pack_constant(store, node->inputs[0], &packing, graph->arena, &reals));
    y->tensor.data = (void *)reals;
    y->kind = tap_is_stored(node->inputs[0], &packing) ? TAP_VALUE_WEIGHT : TAP_VALUE_FOLDED;
    tap_graph_remove_node(graph, node);
    return NULL;
}

static bool has_fixed_grid(const tap_node *node) {
    return tap_has_grid(node) && tap_inputs_are_constant(node, 1);
}

static tap_status snap(tap_graph *graph, tap_node *node) {
    const tap_node *quantize = node->inputs[0]->producer;
    if (!quantize || !tap_is_quantize(quantize) || !has_fixed_grid(quantize) ||
        !has_fixed_grid(node) || !tap_tensor_count(tap_output(node, 0))) {
        return NULL;
    }
    const tap_grid grid = tap_grid_of(node);
    const tap_grid first = tap_grid_of(quantize);
    if (grid.scale != first.scale || grid.zero_point != first.zero_point) {
        return NULL;
    }
    const void *params = tap_arena_copy(graph->arena, &grid, sizeof grid);
    TAP_CHECK_ALLOC(params);
    return tap_graph_fuse(graph, node,
                          &(tap_fusion){&tap_op_snap, params, node->name, quantize->inputs, 1});
}

// A folded node still has to be accounted for, which its readers do.
static tap_status credit_readers(tap_graph *graph) {
    TAP_EACH_NODE (node, graph) {
        for (size_t i = 0; i < node->input_count; i++) {
            if (tap_is_dequantized_constant(node->inputs[i]) && !node->inputs[i]->is_output) {
                TAP_TRY(tap_node_absorb(graph, node, node->inputs[i]->producer));
            }
        }
    }
    return NULL;
}

tap_status tap_fold_dequantizing(tap_graph *graph, tap_weight_store *store) {
    TAP_TRY(credit_readers(graph));
    TAP_EACH_NODE (node, graph) {
        if (tap_is_dequantized_constant(node->outputs[0]) && !node->outputs[0]->is_output) {
            TAP_TRY(fold(graph, node, store));
        } else if (tap_is_dequantize(node)) {
            TAP_TRY(snap(graph, node));
        }
    }
    return NULL;
}
