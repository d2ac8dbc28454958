// Matrix products. One with a constant matrix on the right is a FullyConnected.

#include "ops/layers/matmul.h"
#include "backends/qnn/builder/along.h"
#include "backends/qnn/builder/indices.h"
#include "backends/qnn/builder/moves.h"
#include "backends/qnn/builder/window.h"
#include "backends/qnn/lower/fully_connected.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/layers/tiled_matmul.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/matmul_nbits.h"

static tap_product product_of(const tap_node *node) {
    tap_product product = {0};
    tap_status_free(
        tap_product_resolve(tap_input(node, 0), tap_input(node, 1), node->params, &product));
    return product;
}

// Not with a vector, since HTP can get the reshapes around that FullyConnected wrong.
static bool is_fully_connected(const tap_node *node) {
    return tap_qnn_is_weight(node->inputs[1]) && tap_input(node, 1)->shape.rank == 2;
}

static size_t matrix_count(const tap_tensor *operand) {
    return tap_shape_span(&operand->shape, 0, operand->shape.rank - 2);
}

// Batch axes past the second are merged, which only an operand with all of them or none allows.
static const char *refuses(const tap_node *node) {
    if (node->op == &tap_op_fused_matmul && tap_transposes_batches(node)) {
        return "it transposes its batch axes";
    }
    const tap_product p = product_of(node);
    for (size_t i = 0; i < 2 && p.batch.rank > 2 && !is_fully_connected(node); i++) {
        const size_t count = matrix_count(tap_input(node, i));
        if (count != 1 && count != tap_shape_count(&p.batch)) {
            return "it broadcasts among more than two batch axes";
        }
    }
    return NULL;
}

static bool has_blocks(const tap_value *weights) {
    return tap_is_dequantized_constant(weights) && tap_linear_quantization(weights->producer).block;
}

// HTP's FullyConnected is wrong with LPBQ at most sizes, and its Conv2d is right.
static tap_status convolve_rows(tap_expr op, const tap_qnn_filter *matrix, tap_value *bias,
                                tap_expr **y) {
    const tap_shape result = op.shape;
    const int64_t depth = matrix->shape.dims[1];
    const tap_qnn_filter filter = {{4, {1, 1, depth, result.dims[1]}},
                                   {0, 0, matrix->strides[1], matrix->strides[0]},
                                   .channel_axis = 3,
                                   .depth_axis = 2};
    op.type = "Conv2d";
    op.shape = (tap_shape){4, {1, 1, result.dims[0], result.dims[1]}};
    op.inputs[0] = tap_viewed(op.inputs[0], (tap_shape){4, {1, 1, result.dims[0], depth}});
    op.params[0] = tap_qnn_pair("stride", 1, 1);
    op.params[1] = (tap_qnn_param){"pad_amount", TAP_UINT32, {2, {2, 2}}};
    TAP_TRY(tap_qnn_set_weights(op.inputs[0], &filter, bias, &op));
    *y = tap_before_reshape(tap_viewed(tap_expr_keep(&op), result));
    return NULL;
}

tap_status tap_fully_connected(tap_expr *x, tap_qnn_filter *filter, tap_value *bias, bool is_last,
                               tap_expr **y) {
    const tap_tensor *output = tap_output(x->builder->node, 0);
    const int64_t columns = filter->shape.dims[0];
    const int64_t rows = (int64_t)tap_shape_count(&x->shape) / filter->shape.dims[1];
    filter->depth_axis = 1;
    tap_expr op = {x->builder,
                   x->dtype,
                   {2, {rows, columns}},
                   .type = "FullyConnected",
                   .inputs = {tap_viewed(x, (tap_shape){2, {rows, filter->shape.dims[1]}})},
                   .encoding = is_last ? output->storage : (tap_storage){0}};
    if (tap_is_fixed_point(x) && has_blocks(x->builder->node->inputs[1])) {
        return convolve_rows(op, filter, bias, y);
    }
    TAP_TRY(tap_qnn_set_weights(x, filter, bias, &op));
    *y = tap_before_reshape(tap_expr_keep(&op));
    return NULL;
}

static tap_shape with_batch(tap_shape batch, int64_t rows, int64_t columns) {
    if (batch.rank > 2) {
        batch = (tap_shape){1, {(int64_t)tap_shape_count(&batch)}};
    }
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

// An operand as a batch of matrices, of the same rank as the result.
static tap_shape as_matrices(const tap_product *p, const tap_tensor *operand, bool is_left) {
    tap_shape shape = operand->shape;
    if (shape.rank == 1) {
        shape = is_left ? (tap_shape){2, {1, shape.dims[0]}} : (tap_shape){2, {shape.dims[0], 1}};
    }
    shape = tap_shape_pad(&shape, p->batch.rank + 2);
    shape.rank -= 2;
    return with_batch(shape, shape.dims[shape.rank], shape.dims[shape.rank + 1]);
}

static tap_status multiply(tap_qnn_builder *b, tap_value *bias, bool is_last, tap_expr **y) {
    const tap_node *node = b->node;
    const tap_gemm_params *params = node->params;
    const tap_product p = product_of(node);
    tap_expr *x = tap_operand(b, 0);
    const int rank = x->shape.rank;
    const bool transposes_a = params->transA && rank > 1;
    const bool transposes_b = params->transB && tap_input(node, 1)->shape.rank > 1;
    if (is_fully_connected(node)) {
        tap_qnn_filter filter = {{2, {(int64_t)p.columns, (int64_t)p.depth}},
                                 {p.b.column_stride, p.b.row_stride}};
        return tap_fully_connected(transposes_a ? tap_swapped(x, rank - 2, rank - 1) : x, &filter,
                                   bias, is_last, y);
    }
    *y = tap_any_matrix_product(
        tap_viewed(x, as_matrices(&p, tap_input(node, 0), true)), transposes_a,
        tap_viewed(tap_operand(b, 1), as_matrices(&p, tap_input(node, 1), false)), transposes_b,
        with_batch(p.batch, (int64_t)p.rows, (int64_t)p.columns));
    return NULL;
}

static bool is_bias(const tap_node *node, const tap_value *c) {
    const tap_gemm_params *params = node->params;
    const tap_shape shape = tap_shape_pad(&c->tensor.shape, 1);
    const int64_t columns = tap_output(node, 0)->shape.dims[1];
    return is_fully_connected(node) && params->alpha == 1 && params->beta == 1 &&
           shape.dims[shape.rank - 1] == columns && tap_shape_count(&shape) == (size_t)columns;
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_gemm_params *params = b->node->params;
    tap_value *c = tap_input_value(b->node, 2);
    const bool adds = c && !is_bias(b->node, c);
    tap_expr *y = NULL;
    TAP_TRY(multiply(b, adds ? NULL : c, !adds && params->alpha == 1, &y));
    y = tap_scaled(y, params->alpha);
    return tap_emit_output(adds ? tap_plus(y, tap_scaled(tap_operand(b, 2), params->beta)) : y, 0);
}

static const char *refuses_packed(const tap_node *node) {
    if (!tap_inputs_are_constant(node, 1) || !tap_tensor_count(tap_input(node, 1))) {
        return "its weights are not constant";
    }
    return tap_input_value(node, TAP_NBITS_BLOCK_INDICES) ? "its blocks are reordered" : NULL;
}

static tap_status lower_nbits(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    const tap_nbits_params *params = node->params;
    tap_qnn_filter filter = {{2, {params->N, params->K}}};
    tap_expr *y = NULL;
    TAP_TRY(tap_fully_connected(tap_operand(b, 0), &filter, tap_input_value(node, TAP_NBITS_BIAS),
                                true, &y));
    return tap_emit_output(y, 0);
}

static tap_status lower_tiled(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_matrix weights = tap_tiled_matrix(b->node);
    tap_qnn_filter filter = {{2, {weights.rows, weights.columns}}};
    tap_expr *y = NULL;
    TAP_TRY(tap_fully_connected(tap_operand(b, 0), &filter, NULL, true, &y));
    return tap_emit_output(y, 0);
}

// With few rows it gathers their matrices. Otherwise it multiplies by all, and gathers the results.
static tap_expr *grouped_product(tap_expr *x) {
    enum { WEIGHTS = 1, GROUPS, BIAS };
    tap_qnn_builder *b = x->builder;
    const bool transposes = ((const tap_gemm_params *)b->node->params)->transB;
    const int64_t *sizes = tap_output(b->node, 0)->shape.dims;
    const int64_t count = sizes[0] * sizes[1];
    const int64_t depth = x->shape.dims[1];
    tap_expr *weights = tap_operand(b, WEIGHTS);
    const int64_t matrices = weights->shape.dims[0];
    tap_expr *groups = tap_in_range(tap_operand(b, GROUPS), matrices);
    tap_expr *y = NULL;
    if (count < matrices) {
        x = tap_viewed(tap_stretched(x, 0, count), (tap_shape){3, {count, 1, depth}});
        y = tap_matrix_product(x, tap_gathered(weights, groups, 0), transposes);
    } else {
        y = tap_any_matrix_product(tap_viewed(x, tap_shape_pad(&x->shape, 3)), false, weights,
                                   transposes, (tap_shape){3, {matrices, sizes[0], sizes[2]}});
        y = tap_gathered(
            tap_viewed(y, (tap_shape){2, {matrices * sizes[0], sizes[2]}}),
            tap_plus(tap_scaled(groups, (double)sizes[0]), tap_counting_along(b, sizes[0], 0, 2)),
            0);
    }
    y = tap_viewed(y, (tap_shape){2, {count, sizes[2]}});
    tap_expr *biases = tap_operand(b, BIAS);
    return biases ? tap_plus(y, tap_gathered(biases, groups, 0)) : y;
}

TAP_LOWER_AS(grouped_product)

const tap_lowering tap_matmul_lowerings[] = {
    {&tap_op_fused_matmul, NULL, lower, refuses, .takes_any_rank = true},
    {&tap_op_grouped_matmul, NULL, lower_grouped_product},
    {&tap_op_matmul, NULL, lower, refuses, .takes_any_rank = true},
    {&tap_op_gemm, NULL, lower, refuses},
    {&tap_op_matmul_nbits, NULL, lower_nbits, refuses_packed, .takes_any_rank = true,
     .reads_weights = true},
    {&tap_op_tiled_matmul, NULL, lower_tiled, refuses_packed, .takes_any_rank = true,
     .reads_weights = true},
    {0},
};
