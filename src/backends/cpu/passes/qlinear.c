#include "ops/quantized/qlinear.h"
#include "backends/cpu/passes/passes.h"
#include "ops/elementwise/cast.h"
#include "ops/layers/window.h"
#include "ops/quantized/integer_product.h"
#include "ops/quantized/quantization.h"
#include "passes/qlinear.h"

// A sum of this many products of codes is still exact in float32.
enum { MOST_EXACT_TAPS = 256 };

static bool is_depthwise(const tap_node *node) {
    if (tap_summing_op(node) != &tap_op_conv) {
        return false;
    }
    const tap_tensor *weights = &tap_input_in_role(node, TAP_ROLE_B)->tensor;
    const int64_t groups = ((const tap_window_params *)node->params)->group;
    return groups > 1 && weights->shape.dims[0] == groups && weights->shape.dims[1] == 1 &&
           tap_tensor_count(weights) / (size_t)groups <= MOST_EXACT_TAPS;
}

static bool has_fixed_factors(const tap_node *node) {
    return node->op == &tap_op_conv_integer ? tap_is_constant(node->inputs[1])
                                            : tap_inputs_are_constant(node, 1);
}

static double number_in_role(const tap_node *node, tap_product_role role, size_t channel) {
    const tap_tensor *x = &tap_input_in_role(node, role)->tensor;
    return tap_real_at(x, tap_tensor_count(x) > 1 ? channel : 0);
}

static tap_status add_constant(const tap_rewriter *rewriter, const tap_node *node, const char *role,
                               const tap_shape *shape, tap_value **constant) {
    *constant =
        tap_graph_add_constant(rewriter->graph, node, role, TAP_VALUE_FOLDED, TAP_FLOAT32, shape);
    TAP_CHECK_ALLOC(*constant);
    return NULL;
}

// An operand's codes less their zero points, as floats.
static tap_status centre(const tap_rewriter *rewriter, tap_node *node, tap_product_role codes,
                         tap_product_role zero_point, tap_value **real_values) {
    tap_value *parts[] = {tap_input_in_role(node, codes), NULL,
                          tap_input_in_role(node, zero_point)};
    const tap_shape shape =
        parts[TAP_ZERO_POINT] ? parts[TAP_ZERO_POINT]->tensor.shape : (tap_shape){0};
    TAP_TRY(add_constant(rewriter, node, "ones", &shape, &parts[TAP_SCALE]));
    for (size_t i = 0; i < tap_shape_count(&shape); i++) {
        tap_set_real(&parts[TAP_SCALE]->tensor, i, 1);
    }
    return tap_add_dequantize(rewriter, node, codes == TAP_ROLE_B, 0, parts, real_values);
}

// Turns a QLinearConv's sums into its codes.
static tap_status requantize(const tap_rewriter *rewriter, tap_node *node, tap_value *sums) {
    tap_value *factors[] = {sums, NULL};
    const size_t channels = (size_t)sums->tensor.shape.dims[1];
    TAP_TRY(
        add_constant(rewriter, node, "scales", &(tap_shape){1, {(int64_t)channels}}, &factors[1]));
    tap_align_vector(&factors[1]->tensor, sums->tensor.shape.rank - 2);
    for (size_t c = 0; c < channels; c++) {
        tap_set_real(&factors[1]->tensor, c,
                     number_in_role(node, TAP_ROLE_A_SCALE, 0) *
                         number_in_role(node, TAP_ROLE_B_SCALE, c));
    }
    tap_value *parts[] = {NULL, tap_input_in_role(node, TAP_ROLE_Y_SCALE),
                          tap_input_in_role(node, TAP_ROLE_Y_ZERO_POINT)};
    TAP_TRY(tap_patch_add_part(rewriter, node,
                               &(tap_node_spec){&tap_op_mul, tap_op_mul.defaults, NULL, factors, 2},
                               "reals", &parts[TAP_CODES]));
    return tap_patch_quantize(rewriter, node, parts);
}

// The float kernel sums whole numbers, which it does exactly.
static tap_status unfold_depthwise(const tap_rewriter *rewriter, tap_node *node) {
    tap_value *inputs[3] = {NULL};
    TAP_TRY(centre(rewriter, node, TAP_ROLE_A, TAP_ROLE_A_ZERO_POINT, &inputs[0]));
    TAP_TRY(centre(rewriter, node, TAP_ROLE_B, TAP_ROLE_B_ZERO_POINT, &inputs[1]));
    const tap_value *bias = tap_input_in_role(node, TAP_ROLE_SUM_BIAS);
    if (bias) {
        TAP_TRY(add_constant(rewriter, node, "bias", &bias->tensor.shape, &inputs[2]));
        TAP_TRY(tap_tensor_copy(&bias->tensor, &inputs[2]->tensor));
    }
    tap_value *sums = NULL;
    TAP_TRY(tap_patch_add_part(
        rewriter, node, &(tap_node_spec){&tap_op_conv, node->params, NULL, inputs, bias ? 3 : 2},
        "sums", &sums));
    if (node->op == &tap_op_qlinear_conv) {
        return requantize(rewriter, node, sums);
    }
    static const tap_cast_params to_sums = {.to = TAP_INT32};
    return tap_patch_node(rewriter, "unfold a depthwise ConvInteger", node,
                          &(tap_node_spec){&tap_op_cast, &to_sums, node->name, &sums, 1});
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (tap_node_has_empty_outputs(node) || !tap_has_float32_scales(node)) {
            continue;
        }
        if (tap_is_qlinear(node)) {
            TAP_TRY(tap_unfold_qlinear(rewriter, node, tap_output(node, 0)->shape.rank));
        } else if (is_depthwise(node) && has_fixed_factors(node)) {
            TAP_TRY(unfold_depthwise(rewriter, node));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_unfold_qlinear = {"unfold QLinear ops", run, .fuses = true};
