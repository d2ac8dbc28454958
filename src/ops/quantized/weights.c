#include "ops/quantized/weights.h"

#include <math.h>

#include "ops/layers/matmul.h"
#include "ops/layers/tiled_matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/matmul_nbits.h"

bool tap_stored_blocks(const tap_node *node, tap_block_matrix *blocks) {
    if (node->op == &tap_op_matmul_nbits) {
        *blocks = tap_nbits_weights(node);
        return true;
    }
    return node->op == &tap_op_tiled_matmul &&
           tap_tiled_blocks(tap_input(node, 1), (size_t)tap_tiled_matrix(node).rows, blocks);
}

// The shape of weights that may be rounded, or NULL.
static const tap_shape *roundable_shape(const tap_value *weights, const tap_weight_scheme *scheme,
                                        size_t bits) {
    if (tap_is_dequantized_constant(weights)) {
        const tap_value *codes = weights->producer->inputs[0];
        const bool is_finer = tap_dtype_bits(codes->tensor.dtype) > bits;
        return scheme->requantizes && is_finer && codes->kind == TAP_VALUE_WEIGHT &&
                       !weights->is_output
                   ? &codes->tensor.shape
                   : NULL;
    }
    const tap_dtype dtype = weights->tensor.dtype;
    const bool is_real = dtype == TAP_FLOAT32 || dtype == TAP_FLOAT16 || dtype == TAP_BFLOAT16;
    return weights->kind == TAP_VALUE_WEIGHT && is_real && !weights->is_dequantized &&
                   !weights->has_outliers
               ? &weights->tensor.shape
               : NULL;
}

static bool view_filters(const tap_node *node, const tap_shape *shape,
                         const tap_weight_scheme *scheme, tap_weight_view *view) {
    const int64_t groups = ((const tap_window_params *)node->params)->group;
    const size_t taps = tap_shape_span(shape, 2, shape->rank);
    const size_t channels = (size_t)shape->dims[1];
    *view = (tap_weight_view){1, (size_t)shape->dims[0], taps, channels, channels * taps, taps};
    const bool is_depthwise = channels == 1 && shape->dims[0] == groups;
    return shape->rank > 2 &&
           (scheme->takes_only_matrices
                ? groups == 1 && taps == 1 && shape->rank < 5 && !tap_has_strides(node->params)
                : !is_depthwise);
}

static bool view_matrices(const tap_shape *shape, bool is_transposed,
                          const tap_weight_scheme *scheme, tap_weight_view *view) {
    const int rank = shape->rank;
    const size_t rows = (size_t)shape->dims[tap_max(rank - 2, 0)];
    const size_t columns = rank > 1 ? (size_t)shape->dims[rank - 1] : 1;
    const size_t matrices = tap_shape_count(shape) / (rows * columns);
    *view = is_transposed && rank > 1 ? (tap_weight_view){matrices, rows, 1, columns, columns, 1}
                                      : (tap_weight_view){matrices, columns, 1, rows, 1, columns};
    return rank == 2 || !scheme->takes_only_matrices;
}

static bool view_weights(const tap_node *node, const tap_shape *shape,
                         const tap_weight_scheme *scheme, tap_weight_view *view) {
    const tap_op *op = node->op;
    if (op == &tap_op_conv) {
        return view_filters(node, shape, scheme, view);
    }
    if (op == &tap_op_microsoft_attention) {
        return view_matrices(shape, false, scheme, view);
    }
    return (op == &tap_op_matmul || op == &tap_op_gemm ||
            (op == &tap_op_fused_matmul && !tap_transposes_batches(node))) &&
           view_matrices(shape, ((const tap_gemm_params *)node->params)->transB, scheme, view);
}

bool tap_rounds_weights(const tap_node *node, const tap_weight_scheme *scheme, tap_dtype dtype,
                        tap_weight_view *view) {
    if (!dtype || !node->op->flops || !tap_input_value(node, 1) ||
        node->constraint != TAP_UNCONSTRAINED) {
        return false;
    }
    const size_t bits = tap_dtype_bits(dtype);
    const tap_shape *shape = roundable_shape(node->inputs[1], scheme, bits);
    return shape && shape->rank > 0 && tap_shape_count(shape) &&
           view_weights(node, shape, scheme, view) &&
           (!scheme->needs_whole_words || view->depth * bits % 32 == 0);
}

static bool has_outlier(const tap_tensor *weights, const tap_weight_view *view) {
    enum { OUTLIER_RATIO = 32 };
    const size_t count = tap_tensor_count(weights);
    double squares = 0;
    double peak = 0;
    size_t place = 0;
    for (size_t done = 0; done < count; done += TAP_CHUNK) {
        double x[TAP_CHUNK];
        const size_t length = tap_min_size(TAP_CHUNK, count - done);
        tap_load_doubles(tap_tensor_run(weights, done), length, x);
        for (size_t i = 0; i < length; i++) {
            squares += x[i] * x[i];
            place = fabs(x[i]) > peak ? done + i : place;
            peak = fabs(x[i]) > peak ? fabs(x[i]) : peak;
        }
    }
    const size_t first = place - place / view->depth_stride % view->depth * view->depth_stride;
    double magnitudes = 0;
    for (size_t k = 0; k < view->depth; k++) {
        magnitudes += fabs(tap_real_at(weights, first + k * view->depth_stride));
    }
    return peak >
           OUTLIER_RATIO * fmax(sqrt(squares / (double)count), magnitudes / (double)view->depth);
}

void tap_mark_outliers(tap_graph *graph, tap_dtype dtype) {
    for (tap_node *node = graph->first; node && dtype == TAP_INT8; node = node->next) {
        tap_weight_view view;
        if (tap_rounds_weights(node, &(tap_weight_scheme){.takes_only_matrices = true}, dtype,
                               &view)) {
            node->inputs[1]->has_outliers = has_outlier(tap_input(node, 1), &view);
        }
        for (size_t b = 0; b < node->body_count; b++) {
            tap_mark_outliers(node->bodies[b], dtype);
        }
    }
}

tap_status tap_real_weights(const tap_value *weights, tap_arena *arena, tap_tensor *real_values) {
    *real_values = weights->tensor;
    if (tap_is_constant(weights)) {
        return NULL;
    }
    const tap_tensor *codes = tap_input(weights->producer, 0);
    *real_values = tap_tensor_plain(TAP_FLOAT32, &codes->shape);
    TAP_TRY(tap_tensor_allocate(real_values, arena));
    const tap_quantization q = tap_linear_quantization(weights->producer);
    tap_dequantize(codes, &q, real_values);
    return NULL;
}
