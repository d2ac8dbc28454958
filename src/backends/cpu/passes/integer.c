#include <math.h>

#include "backends/cpu/passes/passes.h"
#include "backends/cpu/products.h"
#include "backends/cpu/quant_params.h"
#include "backends/cpu/winograd/tiling.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/integer_product.h"
#include "passes/match.h"

// A product that may become an integer op.
typedef struct candidate {
    const tap_op *op; // Conv, MatMul or Gemm
    const tap_node *node;
    tap_value *inputs[TAP_INTEGER_INPUTS];
} candidate;

// The axis of B along which the result's columns lie.
static int column_axis(const candidate *c) {
    const tap_gemm_params *gemm = c->node->params;
    return c->op == &tap_op_conv || gemm->transB ? 0 : 1;
}

static bool is_single(const tap_value *value) {
    return !value || tap_tensor_count(&value->tensor) == 1;
}

static bool is_by_column(const tap_value *value, size_t columns) {
    return value->tensor.shape.rank == 1 && tap_tensor_count(&value->tensor) == columns;
}

// Each product of two differences is below 2^16, and their sum must fit in 32 bits.
static bool cannot_overflow(const tap_value *sum_bias, size_t depth) {
    double largest = 0;
    for (size_t i = 0; sum_bias && i < tap_tensor_count(&sum_bias->tensor); i++) {
        largest = fmax(largest, fabs(tap_real_at(&sum_bias->tensor, i)));
    }
    return (double)depth * 0x1p16 + largest < 0x1p31;
}

static bool has_plain_form(const candidate *c) {
    const tap_shape *b = &c->inputs[TAP_INTEGER_B]->tensor.shape;
    if (c->op == &tap_op_conv) {
        // A depthwise convolution has too short a sum for a GEMM.
        return b->dims[1] > 1 || ((const tap_window_params *)c->node->params)->group == 1;
    }
    const tap_gemm_params *gemm = c->node->params;
    return b->rank == 2 && !gemm->transA && gemm->alpha == 1 && gemm->beta == 1;
}

static bool is_fit(const candidate *c) {
    tap_value *const *inputs = c->inputs;
    const tap_tensor *b = &inputs[TAP_INTEGER_B]->tensor;
    if (!tap_is_constant(inputs[TAP_INTEGER_B]) || !tap_is_byte_code(b->dtype) ||
        !tap_tensor_count(b) || !tap_tensor_count(&inputs[TAP_INTEGER_A]->tensor) ||
        !tap_tensor_count(tap_output(c->node, 0)) || !has_plain_form(c) ||
        !is_single(inputs[TAP_INTEGER_A_SCALE]) || !is_single(inputs[TAP_INTEGER_A_ZERO_POINT])) {
        return false;
    }
    const size_t columns = (size_t)b->shape.dims[column_axis(c)];
    for (size_t i = TAP_INTEGER_B_SCALE; i < TAP_INTEGER_INPUTS; i++) {
        if (inputs[i] && !(tap_is_constant(inputs[i]) &&
                           (is_single(inputs[i]) || is_by_column(inputs[i], columns)))) {
            return false;
        }
    }
    const tap_value *bias = inputs[TAP_INTEGER_BIAS];
    return (!bias || (is_by_column(bias, columns) && bias->tensor.dtype == TAP_FLOAT32)) &&
           cannot_overflow(inputs[TAP_INTEGER_SUM_BIAS], tap_tensor_count(b) / columns);
}

static tap_node_spec spec_of(const candidate *c) {
    return (tap_node_spec){c->op == &tap_op_conv ? &tap_op_integer_conv : &tap_op_integer_matmul,
                           c->node->params, c->node->name, c->inputs, TAP_INTEGER_INPUTS};
}

// The product converts its LHS anyway, and can quantise while it does, so a QuantizeLinear before
// it is absorbed.
static void read_past_quantize(candidate *c) {
    const tap_node *quantize = c->inputs[TAP_INTEGER_A]->producer;
    const tap_value *zero_point = c->inputs[TAP_INTEGER_A_ZERO_POINT];
    const tap_value *scale = c->inputs[TAP_INTEGER_A_SCALE];
    if (!quantize || !tap_is_quantize(quantize) || !tap_has_quant_params(quantize) ||
        !tap_inputs_are_constant(quantize, 1) || !tap_is_constant(scale) ||
        (zero_point && !tap_is_constant(zero_point))) {
        return;
    }
    const tap_quant_params quant = tap_quant_params_of(quantize);
    const bool has_same_codes = zero_point ? tap_real_at(&zero_point->tensor, 0) == quant.zero_point
                                           : quant.zero_point == 0 && quant.dtype == TAP_UINT8;
    if (has_same_codes && tap_real_at(&scale->tensor, 0) == quant.scale) {
        c->inputs[TAP_INTEGER_A] = quantize->inputs[0];
    }
}

// Without dot products of bytes, codes multiply less than twice as fast as floats, and Winograd may
// gain more. Its weights take 16 times the room, which only a layer with many pixels repays.
static tap_status prefers_floats(const tap_cpu *cpu, const tap_node *node, bool *prefers) {
    const tap_window_params *params = node->params;
    *prefers = false;
    if (node->op == &tap_op_conv && params->group == 1 && cpu->kernels.codes.lhs == TAP_INT16) {
        tap_window window;
        TAP_TRY(tap_conv_window(node, params, &window));
        *prefers = tap_choose_tiling(cpu, node, &window).gain > 2 &&
                   window.output_size >= 4 * (size_t)tap_input(node, 1)->shape.dims[1];
    }
    return NULL;
}

// A float op between two DequantizeLinear.
static tap_status fuse_dequantized(const tap_rewriter *rewriter, tap_node *node) {
    const tap_node *a = node->inputs[0]->producer;
    if (!a || !tap_is_dequantize(a) || !tap_has_quant_params(a) ||
        !tap_is_dequantized_constant(node->inputs[1])) {
        return NULL;
    }
    const tap_node *b = node->inputs[1]->producer;
    candidate c = {node->op,
                   node,
                   {a->inputs[0], b->inputs[0], tap_input_value(node, 2), a->inputs[1],
                    tap_input_value(a, 2), b->inputs[1], tap_input_value(b, 2)}};
    const tap_quantization q = tap_linear_quantization(b);
    if (q.block || tap_has_real_zero_points(b) ||
        (q.scale.shape.rank && q.axis != column_axis(&c)) || !is_fit(&c)) {
        return NULL;
    }
    bool stays = false;
    TAP_TRY(prefers_floats(tap_cpu_of(rewriter), node, &stays));
    read_past_quantize(&c);
    const tap_node_spec product = spec_of(&c);
    return stays ? NULL
                 : tap_patch_node(rewriter, "fuse a product between DequantizeLinears", node,
                                  &product);
}

static candidate candidate_of(const tap_node *node) {
    static const tap_product_role roles[TAP_INTEGER_INPUTS] = {TAP_ROLE_A,
                                                               TAP_ROLE_B,
                                                               TAP_ROLE_REAL_BIAS,
                                                               TAP_ROLE_A_SCALE,
                                                               TAP_ROLE_A_ZERO_POINT,
                                                               TAP_ROLE_B_SCALE,
                                                               TAP_ROLE_B_ZERO_POINT,
                                                               TAP_ROLE_SUM_BIAS};
    candidate c = {tap_summing_op(node), node};
    for (size_t i = 0; i < TAP_INTEGER_INPUTS; i++) {
        c.inputs[i] = tap_input_in_role(node, roles[i]);
    }
    return c;
}

// DynamicQuantizeMatMul takes floats, so this adds the node that quantises them.
static tap_status quantize_first(const tap_rewriter *rewriter, tap_node *root, candidate *c) {
    static const char *const roles[] = {"codes", "scale", "zero_point"};
    tap_value *parts[TAP_COUNT_OF(roles)];
    const tap_node_spec quantize = {&tap_op_dynamic_quantize_linear, NULL, NULL, c->inputs, 1};
    TAP_TRY(tap_patch_add_parts(rewriter, root, &quantize,
                                (tap_strings){roles, TAP_COUNT_OF(roles)}, parts));
    c->inputs[TAP_INTEGER_A] = parts[0];
    c->inputs[TAP_INTEGER_A_SCALE] = parts[1];
    c->inputs[TAP_INTEGER_A_ZERO_POINT] = parts[2];
    return NULL;
}

// The QLinear ops give codes, so this adds the node that quantises the result.
static tap_status quantize_last(const tap_rewriter *rewriter, tap_node *root, const candidate *c) {
    tap_value *inputs[] = {NULL, tap_input_in_role(root, TAP_ROLE_Y_SCALE),
                           tap_input_in_role(root, TAP_ROLE_Y_ZERO_POINT)};
    const tap_node_spec product = spec_of(c);
    TAP_TRY(tap_patch_add_part(rewriter, root, &product, "reals", inputs));
    const tap_op *op = &tap_op_quantize_linear;
    return tap_patch_node(rewriter, "lower a QLinear product", root,
                          &(tap_node_spec){op, op->defaults, NULL, inputs, TAP_COUNT_OF(inputs)});
}

// One of the ops that scale their own sums.
static tap_status fuse_scaled(const tap_rewriter *rewriter, tap_node *node) {
    candidate c = candidate_of(node);
    const tap_value *scale = c.inputs[TAP_INTEGER_B_SCALE];
    if (!scale || scale->tensor.dtype != TAP_FLOAT32 || !is_fit(&c) ||
        !is_single(tap_input_in_role(node, TAP_ROLE_Y_SCALE)) ||
        !is_single(tap_input_in_role(node, TAP_ROLE_Y_ZERO_POINT))) {
        return NULL;
    }
    if (node->op == &tap_op_dynamic_quantize_matmul) {
        TAP_TRY(quantize_first(rewriter, node, &c));
    }
    read_past_quantize(&c);
    if (tap_input_in_role(node, TAP_ROLE_Y_SCALE)) {
        return quantize_last(rewriter, node, &c);
    }
    const tap_node_spec product = spec_of(&c);
    return tap_patch_node(rewriter, "lower a scaled integer product", node, &product);
}

// MatMulInteger or ConvInteger, whose sums go straight to floats.
static tap_status fuse_cast(const tap_rewriter *rewriter, tap_node *cast) {
    const tap_node *node = tap_private_producer(cast->inputs[0], &tap_op_matmul_integer);
    node = node ? node : tap_private_producer(cast->inputs[0], &tap_op_conv_integer);
    if (!node || tap_output(cast, 0)->dtype != TAP_FLOAT32) {
        return NULL;
    }
    const candidate c = candidate_of(node);
    const tap_node_spec product = spec_of(&c);
    return is_fit(&c)
               ? tap_patch_node(rewriter, "fuse an integer product and its Cast", cast, &product)
               : NULL;
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (node->op == &tap_op_conv || node->op == &tap_op_matmul || node->op == &tap_op_gemm) {
            TAP_TRY(fuse_dequantized(rewriter, node));
        } else if (node->op == &tap_op_cast) {
            TAP_TRY(fuse_cast(rewriter, node));
        } else if (tap_summing_op(node)) {
            TAP_TRY(fuse_scaled(rewriter, node));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_fuse_integer_products = {"fuse integer products", run, .fuses = true};
