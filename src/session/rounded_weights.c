#include "session/rounded_weights.h"

#include <math.h>

#include "ops/quantized/linear.h"
#include "rewrite/patch.h"
#include "session/backends.h"
#include "session/model.h"

static tap_status quantize(const tap_value *weights, const tap_weight_view *view,
                           const tap_weight_rounding *rounding, const tap_tensor *rounded,
                           tap_arena *scratch) {
    tap_tensor real_values;
    TAP_TRY(tap_real_weights(weights, scratch, &real_values));
    const tap_block_matrix blocks =
        tap_rounded_matrix(&real_values, view, rounding->scheme, rounding->dtype);
    return tap_store_rounded(&blocks, rounded, scratch);
}

static tap_status round_node(tap_graph *graph, tap_node *node, const tap_weight_rounding *rounding,
                             tap_arena *scratch) {
    const tap_value *weights = node->inputs[1];
    tap_weight_view view;
    const bool quantizes = tap_rounds_weights(node, rounding->scheme, rounding->dtype, &view);
    if (!quantizes &&
        !(rounding->narrow && tap_is_constant(weights) && weights->tensor.dtype == TAP_FLOAT32)) {
        return NULL;
    }
    TAP_TRY(tap_is_constant(weights) ? NULL : tap_node_infer(weights->producer));
    tap_value *rounded = tap_graph_add_like(graph, weights);
    TAP_CHECK_ALLOC(rounded);
    rounded->kind = TAP_VALUE_WEIGHT;
    rounded->tensor = tap_tensor_plain(weights->tensor.dtype, &weights->tensor.shape);
    TAP_TRY(tap_tensor_allocate(&rounded->tensor, graph->arena));
    if (quantizes) {
        TAP_TRY(quantize(weights, &view, rounding, &rounded->tensor, scratch));
    } else {
        TAP_TRY(tap_tensor_copy(&weights->tensor, &rounded->tensor));
        rounding->narrow(&rounded->tensor);
    }
    return tap_patch_input(&(tap_rewriter){graph}, "round weights", node, 1, rounded);
}

tap_status tap_round_graph_weights(tap_graph *graph, const tap_weight_rounding *rounding) {
    tap_mark_outliers(graph, rounding->dtype);
    TAP_EACH_NODE (node, graph) {
        for (size_t b = 0; b < node->body_count; b++) {
            TAP_TRY(tap_round_graph_weights(node->bodies[b], rounding));
        }
        if (node->op->flops && tap_input_value(node, 1) &&
            rounding->is_on_target(rounding->user, node)) {
            tap_arena scratch = {0};
            tap_status status = round_node(graph, node, rounding, &scratch);
            tap_arena_release(&scratch);
            TAP_TRY(status);
        }
    }
    return NULL;
}

static void count_weights(const tap_graph *graph, const tap_weight_scheme *scheme, tap_dtype dtype,
                          double counts[2]) {
    TAP_EACH_NODE (node, graph) {
        const tap_value *weights = node->op->flops ? tap_input_value(node, 1) : NULL;
        const tap_value *stored = weights && tap_is_dequantized_constant(weights)
                                      ? weights->producer->inputs[0]
                                      : weights;
        tap_weight_view view;
        if (tap_is_constant(stored)) {
            counts[tap_rounds_weights(node, scheme, dtype, &view)] +=
                (double)tap_tensor_count(&stored->tensor);
        }
        for (size_t b = 0; b < node->body_count; b++) {
            count_weights(node->bodies[b], scheme, dtype, counts);
        }
    }
}

double tap_model_quantized_share(const tap_model *model, const tap_options *options) {
    tap_options own;
    tap_status status = tap_read_options(options, &own);
    const tap_weight_scheme *scheme = status ? NULL : tap_backend_weight_scheme(own.backend);
    tap_status_free(status);
    double counts[2] = {0};
    if (scheme) {
        count_weights(model->fused[0], scheme, own.weights, counts);
    }
    return counts[1] / fmax(counts[0] + counts[1], 1);
}
