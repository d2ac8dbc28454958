#include "backends/qnn/lowering.h"
#include "ops/layers/matmul.h"

static bool is_fully_connected(const tap_node *node) {
    const tap_gemm_params *params = node->params;
    return tap_is_constant(node->inputs[1]) && tap_input(node, 1)->shape.rank == 2 &&
           !params->transA;
}

static const char *refuses(const tap_node *node) {
    const tap_gemm_params *params = node->params;
    const tap_tensor *c = tap_optional_input(node, 2);
    if (params->alpha != 1 || (c && params->beta != 1)) {
        return "its alpha or beta is not 1";
    }
    if (!is_fully_connected(node) &&
        (tap_input(node, 0)->shape.rank < 2 || tap_input(node, 1)->shape.rank < 2)) {
        return "one of its operands is a vector";
    }
    return NULL;
}

static tap_status add_fully_connected(tap_qnn_builder *b, tap_value *bias, tap_value *y) {
    const tap_node *node = b->node;
    const tap_tensor *weights = tap_input(node, 1);
    tap_product p;
    TAP_TRY(tap_product_resolve(tap_input(node, 0), weights, node->params, &p));
    const int64_t rows = (int64_t)(tap_shape_count(&p.batch) * p.rows);
    const int64_t columns = (int64_t)p.columns;
    const int64_t depth = (int64_t)p.depth;
    tap_qnn_op op = {"FullyConnected", {node->inputs[0], NULL, bias}, y};
    TAP_TRY(tap_qnn_reshape(b, "rows", &(tap_shape){2, {rows, depth}}, &op.inputs[0]));
    const tap_view by_column = {
        weights->dtype, weights->data, 0, {p.b.column_stride, p.b.row_stride}};
    TAP_TRY(tap_qnn_constant(b, "weights", &(tap_shape){2, {columns, depth}}, by_column,
                             &op.inputs[1]));
    if (bias) {
        TAP_TRY(tap_qnn_reshape(b, "bias", &(tap_shape){1, {columns}}, &op.inputs[2]));
    }
    return tap_qnn_add_as(b, &op, &(tap_shape){2, {rows, columns}});
}

static tap_status add_matmul(tap_qnn_builder *b, tap_value *y) {
    const tap_node *node = b->node;
    const tap_gemm_params *params = node->params;
    return tap_qnn_add(b,
                       &(tap_qnn_op){"MatMul",
                                     {node->inputs[0], node->inputs[1]},
                                     y,
                                     {TAP_QNN_SCALAR("transpose_in0", TAP_BOOL, params->transA),
                                      TAP_QNN_SCALAR("transpose_in1", TAP_BOOL, params->transB)}});
}

static bool is_bias(const tap_value *c, const tap_tensor *y) {
    const tap_shape shape = tap_shape_pad(&c->tensor.shape, 1);
    const int64_t columns = y->shape.dims[y->shape.rank - 1];
    return tap_is_constant(c) && shape.dims[shape.rank - 1] == columns &&
           tap_shape_count(&shape) == (size_t)columns;
}

static tap_status lower(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    tap_value *c = tap_input_value(node, 2);
    tap_value *y = node->outputs[0];
    if (is_fully_connected(node) && (!c || is_bias(c, &y->tensor))) {
        return add_fully_connected(b, c, y);
    }
    if (!c) {
        return add_matmul(b, y);
    }
    tap_value *product = NULL;
    TAP_TRY(tap_qnn_temporary(b, "product", y->tensor.dtype, &y->tensor.shape, &product));
    TAP_TRY(add_matmul(b, product));
    return tap_qnn_add(b, &(tap_qnn_op){"ElementWiseAdd", {product, c}, y});
}

const tap_lowering tap_matmul_lowerings[] = {
    {&tap_op_matmul, NULL, lower, refuses},
    {&tap_op_gemm, NULL, lower, refuses},
    {0},
};
