// Folds a BatchNormalization into the weights and bias of the Conv before it.

#include "ops/layers/normalization.h"
#include "passes/passes.h"

static bool is_per_filter(const tap_value *value, size_t filters) {
    return tap_is_constant(value) && tap_tensor_count(&value->tensor) == filters;
}

static bool can_fold(const tap_node *conv, const tap_node *norm) {
    const tap_value *weights = conv->inputs[1];
    if (!tap_is_constant(weights) || weights->tensor.shape.rank < 3 ||
        !tap_dtype_is_float(weights->tensor.dtype) || tap_batch_norm_is_training(norm)) {
        return false;
    }
    const size_t filters = (size_t)weights->tensor.shape.dims[0];
    bool is_foldable = !tap_input_value(conv, 2) || is_per_filter(conv->inputs[2], filters);
    for (size_t i = 1; i < norm->input_count; i++) {
        is_foldable = is_foldable && is_per_filter(norm->inputs[i], filters);
    }
    return is_foldable;
}

static void scale_run(tap_run source, tap_run target, size_t count, double scale) {
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        double values[TAP_CHUNK];
        tap_load_doubles(tap_run_advance(source, done), length, values);
        for (size_t i = 0; i < length; i++) {
            values[i] *= scale;
        }
        tap_store_doubles(tap_run_advance(target, done), length, values);
    }
}

static tap_status fold(tap_rewriter *rewriter, const tap_node *conv, tap_node *norm) {
    tap_graph *graph = rewriter->graph;
    const tap_tensor *weights = tap_input(conv, 1);
    const tap_tensor *bias = tap_optional_input(conv, 2);
    const size_t filter_size = tap_shape_span(&weights->shape, 1, weights->shape.rank);
    const tap_shape filters = {1, {weights->shape.dims[0]}};
    tap_value *inputs[] = {
        conv->inputs[0],
        tap_graph_add_constant(graph, conv, "weights", TAP_VALUE_WEIGHT, weights->dtype,
                               &weights->shape),
        tap_graph_add_constant(graph, conv, "bias", TAP_VALUE_WEIGHT, weights->dtype, &filters),
    };
    TAP_CHECK_ALLOC(inputs[1] && inputs[2]);
    for (size_t f = 0; f < (size_t)weights->shape.dims[0]; f++) {
        double scale = 0;
        double shift = 0;
        tap_batch_norm_affine(norm, f, &scale, &shift);
        scale_run(tap_tensor_run(weights, f * filter_size),
                  tap_tensor_run(&inputs[1]->tensor, f * filter_size), filter_size, scale);
        tap_set_real(&inputs[2]->tensor, f, (bias ? tap_real_at(bias, f) * scale : 0) + shift);
    }
    return tap_patch_node(rewriter, "fold BatchNormalization", norm,
                          &(tap_node_spec){conv->op, conv->params, conv->name, inputs, 3});
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_batch_norm) {
            const tap_node *conv = tap_private_producer(node->inputs[0], &tap_op_conv);
            if (conv && can_fold(conv, node)) {
                TAP_TRY(fold(rewriter, conv, node));
            }
        }
    }
    return NULL;
}

const tap_pass tap_pass_fold_batch_norm = {"fold BatchNormalization", run, .fuses = true};
