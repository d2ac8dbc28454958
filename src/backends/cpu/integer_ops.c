#include "backends/cpu/integer_ops.h"

#include "ops/delegate.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/quantization.h"

// The float op that makes the same sums, of operands that have the shapes of A and B.
typedef struct float_product {
    tap_value a;
    tap_value b;
    tap_value *inputs[2];
    tap_delegate delegate;
} float_product;

static void start(const tap_node *node, float_product *p) {
    p->a = tap_float_stand_in(node->inputs[TAP_INTEGER_A]);
    p->b = tap_float_stand_in(node->inputs[TAP_INTEGER_B]);
    p->inputs[0] = &p->a;
    p->inputs[1] = &p->b;
    const tap_op *op = node->op == &tap_op_integer_conv ? &tap_op_conv : &tap_op_matmul;
    p->delegate = (tap_delegate){op, node->params, p->inputs, 2};
}

static tap_status infer(const tap_node *node) {
    float_product p;
    start(node, &p);
    tap_shape shape;
    TAP_TRY(tap_delegate_infer(&p.delegate, &shape));
    tap_declare(node, 0, TAP_FLOAT32, &shape);
    return NULL;
}

static double number_for(const tap_node *node, size_t input, size_t column, double absent) {
    const tap_tensor *x = tap_optional_input(node, input);
    return x ? tap_real_at(x, tap_tensor_count(x) > 1 ? column : 0) : absent;
}

// Fills `centred` with A's codes less their zero point.
static tap_status centre_a(const tap_node *node, tap_tensor *centred, tap_arena *scratch) {
    const tap_tensor *zero_point = tap_optional_input(node, TAP_INTEGER_A_ZERO_POINT);
    tap_tensor codes = *tap_input(node, TAP_INTEGER_A);
    if (codes.dtype == TAP_FLOAT32) {
        const tap_quantization q =
            tap_quantization_of(tap_optional_input(node, TAP_INTEGER_A_SCALE), zero_point);
        codes = tap_tensor_plain(zero_point ? zero_point->dtype : TAP_UINT8, &centred->shape);
        TAP_TRY(tap_tensor_allocate(&codes, scratch));
        tap_quantize(tap_input(node, TAP_INTEGER_A), &q, &codes);
    }
    const tap_quantization shift = tap_quantization_of(NULL, zero_point);
    TAP_TRY(tap_tensor_allocate(centred, scratch));
    tap_dequantize(&codes, &shift, centred);
    return NULL;
}

static tap_status centre_b(const tap_node *node, tap_tensor *centred, tap_arena *scratch) {
    const bool has_columns_first =
        node->op == &tap_op_integer_conv || ((const tap_gemm_params *)node->params)->transB;
    tap_quantization shift =
        tap_quantization_of(NULL, tap_optional_input(node, TAP_INTEGER_B_ZERO_POINT));
    tap_align_vector(&shift.zero_point, has_columns_first ? centred->shape.rank - 1 : 0);
    TAP_TRY(tap_tensor_allocate(centred, scratch));
    tap_dequantize(tap_input(node, TAP_INTEGER_B), &shift, centred);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    float_product p;
    start(node, &p);
    TAP_TRY(centre_a(node, &p.a.tensor, scratch));
    TAP_TRY(centre_b(node, &p.b.tensor, scratch));
    tap_tensor sums;
    TAP_TRY(tap_delegate_evaluate(&p.delegate, TAP_FLOAT64, scratch, &sums));
    const int axis = node->op == &tap_op_integer_conv ? 1 : sums.shape.rank - 1;
    const tap_lanes lanes = tap_lanes_of(&sums.shape, axis, axis + 1);
    for (size_t i = 0, count = tap_tensor_count(&sums); i < count; i++) {
        const size_t column = i / lanes.inner % lanes.extent;
        const double sum =
            tap_real_at(&sums, i) + number_for(node, TAP_INTEGER_SUM_BIAS, column, 0);
        const double scale = number_for(node, TAP_INTEGER_A_SCALE, 0, 1) *
                             number_for(node, TAP_INTEGER_B_SCALE, column, 1);
        tap_set_real(tap_output(node, 0), i,
                     sum * scale + number_for(node, TAP_INTEGER_BIAS, column, 0));
    }
    return NULL;
}

const tap_op tap_op_integer_conv = {
    .name = "Conv",
    .inputs = {2, TAP_INTEGER_INPUTS},
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_conv_flops,
};

const tap_op tap_op_integer_matmul = {
    .name = "MatMul",
    .inputs = {2, TAP_INTEGER_INPUTS},
    .infer = infer,
    .evaluate = evaluate,
    .flops = tap_matmul_flops,
};
