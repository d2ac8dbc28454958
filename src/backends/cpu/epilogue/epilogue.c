// The shape rules and plain evaluations of the two ops that have post-ops.

#include "backends/cpu/epilogue/epilogue.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/delegate.h"
#include "ops/rules.h"

const tap_epilogue *tap_epilogue_of(const tap_node *node) {
    static const tap_epilogue none;
    return node->op == &tap_op_elementwise || node->op == &tap_op_fused ? node->params : &none;
}

tap_node tap_main_node(const tap_node *node) {
    tap_node main = *node;
    if (node->op == &tap_op_fused) {
        const tap_fused_params *params = node->params;
        main.op = params->op;
        main.params = params->params;
        main.input_count = tap_min_size(node->input_count, main.op->inputs.most);
    }
    return main;
}

static double clamped(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

// Where a kernel promises how it rounds, this rounds in the same way.
static double apply_unary(const tap_unary_params *f, double x) {
    switch (f->kind) {
    case TAP_UNARY_CLAMP:
        return f->alpha > f->beta ? f->beta : clamped(x, f->alpha, f->beta);
    case TAP_UNARY_AFFINE:
        return (double)(float)(x * f->alpha) + f->beta;
    case TAP_UNARY_FAKE_QUANTIZE:
        return f->gamma * (double)rintf(fminf(fmaxf((float)x / f->gamma, f->alpha), f->beta));
    case TAP_UNARY_ABS:
        return fabs(x);
    case TAP_UNARY_SQUARE:
        return x * x;
    case TAP_UNARY_RECIPROCAL:
        return 1 / x;
    case TAP_UNARY_SQRT:
        return sqrt(x);
    case TAP_UNARY_LEAKY_RELU:
        return x < 0 ? x * f->alpha : x;
    case TAP_UNARY_HARD_SIGMOID:
        return clamped(x * f->alpha + f->beta, 0, 1);
    case TAP_UNARY_HARD_SWISH:
        return x * clamped(x * f->alpha + f->beta, 0, 1);
    case TAP_UNARY_SIGMOID:
        return sigmoid(x);
    case TAP_UNARY_SWISH:
        return x * sigmoid(x * f->alpha);
    case TAP_UNARY_TANH:
        return tanh(x);
    case TAP_UNARY_GELU:
        return x * erfc(-x * TAP_SQRT1_2) / 2;
    case TAP_UNARY_GELU_TANH:
        return x * sigmoid(TAP_2_SQRTPI * TAP_SQRT2 * (x + 0.044715 * x * x * x));
    case TAP_UNARY_ERF:
        return erf(x);
    default:
        return exp(x);
    }
}

static double apply_binary(tap_binary_kind kind, double a, double b) {
    switch (kind) {
    case TAP_BINARY_ADD:
        return a + b;
    case TAP_BINARY_SUB:
        return a - b;
    case TAP_BINARY_MUL:
        return a * b;
    case TAP_BINARY_DIV:
        return a / b;
    case TAP_BINARY_MAX:
        return isnan(a) || a > b ? a : b;
    case TAP_BINARY_MIN:
        return isnan(a) || a < b ? a : b;
    default:
        return a < 0 ? a * b : a;
    }
}

static tap_status apply_post_ops(const tap_node *node, const tap_tensor *x, tap_arena *scratch) {
    const tap_epilogue *epilogue = tap_epilogue_of(node);
    const tap_tensor *y = tap_output(node, 0);
    double *values = tap_broadcast_doubles(x, &y->shape, scratch);
    TAP_CHECK_ALLOC(values);
    for (const tap_post_op *op = epilogue->post_ops; op < epilogue->post_ops + epilogue->count;
         op++) {
        const double *others = NULL;
        if (tap_post_op_reads_input(op)) {
            others = tap_broadcast_doubles(tap_input(node, op->input), &y->shape, scratch);
            TAP_CHECK_ALLOC(others);
        }
        for (size_t i = 0, count = tap_tensor_count(y); i < count; i++) {
            const double other = others ? others[i] : op->number;
            values[i] = (float)(!op->is_binary   ? apply_unary(&op->unary, values[i])
                                : op->is_swapped ? apply_binary(op->binary, other, values[i])
                                                 : apply_binary(op->binary, values[i], other));
        }
    }
    tap_set_doubles(y, values);
    return NULL;
}

static tap_status broadcast_operands(const tap_node *node) {
    const tap_epilogue *epilogue = tap_epilogue_of(node);
    for (const tap_post_op *op = epilogue->post_ops; op < epilogue->post_ops + epilogue->count;
         op++) {
        if (tap_post_op_reads_input(op)) {
            TAP_TRY(tap_require_input(node, op->input));
            TAP_TRY(tap_shape_broadcast(&tap_output(node, 0)->shape,
                                        &tap_input(node, op->input)->shape));
        }
    }
    return NULL;
}

static tap_status infer_elementwise(const tap_node *node) {
    const tap_elementwise_params *params = node->params;
    TAP_TRY(tap_infer_same(node));
    TAP_TRY(tap_shape_broadcast(&tap_output(node, 0)->shape, &params->least_shape));
    return broadcast_operands(node);
}

static tap_status evaluate_elementwise(const tap_node *node, tap_arena *scratch) {
    return apply_post_ops(node, tap_input(node, 0), scratch);
}

static const char *label_elementwise(const tap_node *node) {
    return ((const tap_elementwise_params *)node->params)->label;
}

const tap_op tap_op_elementwise = {
    .name = "Elementwise",
    .inputs = {1, 1 + TAP_MAX_POST_OPS},
    .infer = infer_elementwise,
    .evaluate = evaluate_elementwise,
    .label = label_elementwise,
};

static tap_status infer_fused(const tap_node *node) {
    const tap_node main = tap_main_node(node);
    TAP_TRY(main.op->infer(&main));
    return broadcast_operands(node);
}

static tap_status evaluate_fused(const tap_node *node, tap_arena *scratch) {
    const tap_node main = tap_main_node(node);
    const tap_delegate delegate = {main.op, main.params, main.inputs, main.input_count};
    tap_tensor result;
    TAP_TRY(tap_delegate_evaluate(&delegate, TAP_FLOAT32, scratch, &result));
    return apply_post_ops(node, &result, scratch);
}

static double flops_fused(const tap_node *node) {
    const tap_node main = tap_main_node(node);
    return main.op->flops(&main);
}

static const char *label_fused(const tap_node *node) {
    return ((const tap_fused_params *)node->params)->op->name;
}

const tap_op tap_op_fused = {
    .name = "Fused",
    .inputs = {2, TAP_MAX_FUSED_INPUTS},
    .infer = infer_fused,
    .evaluate = evaluate_fused,
    .flops = flops_fused,
    .label = label_fused,
};
