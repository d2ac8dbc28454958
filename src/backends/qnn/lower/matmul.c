// Matrix products. One with a constant matrix on the right is a FullyConnected.

#include "ops/layers/matmul.h"
#include "backends/qnn/compose/weights.h"
#include "backends/qnn/lowering.h"
#include "backends/qnn/recipes.h"
#include "ops/layers/tiled_matmul.h"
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
    const tap_product p = product_of(node);
    for (size_t i = 0; i < 2 && p.batch.rank > 2 && !is_fully_connected(node); i++) {
        const size_t count = matrix_count(tap_input(node, i));
        if (count != 1 && count != tap_shape_count(&p.batch)) {
            return "it broadcasts among more than two batch axes";
        }
    }
    return NULL;
}

// `op` has its left operand and its output. The weights have a row for each output column.
static tap_status add_fully_connected(tap_qnn_builder *b, tap_qnn_filter *filter, tap_value *bias,
                                      tap_qnn_op *op) {
    const int64_t columns = filter->shape.dims[0];
    const int64_t rows = (int64_t)tap_tensor_count(&op->output->tensor) / columns;
    filter->depth_axis = 1;
    op->type = "FullyConnected";
    TAP_TRY(
        tap_qnn_reshape(b, "rows", &(tap_shape){2, {rows, filter->shape.dims[1]}}, &op->inputs[0]));
    if (!tap_qnn_is_weight(bias)) {
        TAP_TRY(tap_qnn_reshape(b, "bias", &(tap_shape){1, {columns}}, &bias));
    }
    TAP_TRY(tap_qnn_set_weights(b, filter, bias, op));
    return tap_qnn_add_as(b, op, &(tap_shape){2, {rows, columns}});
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

static tap_status add_product(tap_qnn_builder *b, tap_value *bias, tap_value *y) {
    const tap_node *node = b->node;
    const tap_gemm_params *params = node->params;
    const tap_product p = product_of(node);
    if (is_fully_connected(node)) {
        tap_qnn_op op = {NULL, {node->inputs[0]}, y};
        tap_qnn_filter filter = {{2, {(int64_t)p.columns, (int64_t)p.depth}},
                                 {p.b.column_stride, p.b.row_stride}};
        if (params->transA) {
            TAP_TRY(tap_qnn_transpose(b, "transposed", (int[]){1, 0}, &op.inputs[0]));
        }
        return add_fully_connected(b, &filter, bias, &op);
    }
    tap_qnn_op op = tap_qnn_matmul(params->transA, params->transB);
    op.output = y;
    for (size_t i = 0; i < 2; i++) {
        const tap_shape shape = as_matrices(&p, tap_input(node, i), i == 0);
        op.inputs[i] = node->inputs[i];
        TAP_TRY(tap_qnn_reshape(b, i ? "right" : "left", &shape, &op.inputs[i]));
    }
    const tap_shape result = with_batch(p.batch, (int64_t)p.rows, (int64_t)p.columns);
    return tap_qnn_add_as(b, &op, &result);
}

static bool is_bias(const tap_node *node, const tap_value *c) {
    const tap_gemm_params *params = node->params;
    const tap_shape shape = tap_shape_pad(&c->tensor.shape, 1);
    const int64_t columns = tap_output(node, 0)->shape.dims[1];
    return is_fully_connected(node) && params->alpha == 1 && params->beta == 1 &&
           shape.dims[shape.rank - 1] == columns && tap_shape_count(&shape) == (size_t)columns;
}

static tap_status add_scaled(tap_qnn_builder *b, float factor, tap_value *x, tap_value *y) {
    tap_qnn_op op = {"ElementWiseMultiply", {x}, y};
    TAP_TRY(tap_qnn_filled(b, "factor", TAP_FLOAT32, &(tap_shape){0}, factor, &op.inputs[1]));
    return tap_qnn_add(b, &op);
}

static tap_status add_scaled_product(tap_qnn_builder *b, tap_value *y) {
    const tap_gemm_params *params = b->node->params;
    if (params->alpha == 1) {
        return add_product(b, NULL, y);
    }
    tap_value *product = NULL;
    TAP_TRY(tap_qnn_like(b, "unscaled", TAP_FLOAT32, y, &product));
    TAP_TRY(add_product(b, NULL, product));
    return add_scaled(b, params->alpha, product, y);
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_gemm_params *params = b->node->params;
    tap_value *c = tap_input_value(b->node, 2);
    tap_value *y = b->node->outputs[0];
    if (!c) {
        return add_scaled_product(b, y);
    }
    if (is_bias(b->node, c)) {
        return add_product(b, c, y);
    }
    tap_qnn_op sum = {"ElementWiseAdd", {NULL, c}, y};
    TAP_TRY(tap_qnn_like(b, "product", TAP_FLOAT32, y, &sum.inputs[0]));
    TAP_TRY(add_scaled_product(b, sum.inputs[0]));
    if (params->beta != 1) {
        TAP_TRY(tap_qnn_like(b, "addend", TAP_FLOAT32, c, &sum.inputs[1]));
        TAP_TRY(add_scaled(b, params->beta, c, sum.inputs[1]));
    }
    return tap_qnn_add(b, &sum);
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
    tap_qnn_op op = {NULL, {node->inputs[0]}, node->outputs[0]};
    return add_fully_connected(b, &filter, tap_input_value(node, TAP_NBITS_BIAS), &op);
}

static tap_status lower_tiled(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_matrix weights = tap_tiled_matrix(b->node);
    tap_qnn_filter filter = {{2, {weights.rows, weights.columns}}};
    tap_qnn_op op = {NULL, {b->node->inputs[0]}, b->node->outputs[0]};
    return add_fully_connected(b, &filter, NULL, &op);
}

const tap_lowering tap_matmul_lowerings[] = {
    {&tap_op_matmul, NULL, lower, refuses, .takes_any_rank = true},
    {&tap_op_gemm, NULL, lower, refuses},
    {&tap_op_matmul_nbits, NULL, lower_nbits, refuses_packed, .takes_any_rank = true,
     .reads_weights = true},
    {&tap_op_tiled_matmul, NULL, lower_tiled, refuses_packed, .takes_any_rank = true,
     .reads_weights = true},
    {0},
};
