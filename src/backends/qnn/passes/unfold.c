#include "backends/qnn/passes/unfold.h"

#include "ops/elementwise/cast.h"
#include "ops/image/resize.h"
#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/quantized/integer_product.h"
#include "ops/quantized/linear.h"
#include "ops/quantized/qlinear.h"
#include "ops/shaping/movement.h"
#include "passes/match.h"
#include "passes/qlinear.h"

static size_t count_of(const tap_value *constant) {
    return tap_is_constant(constant) ? tap_tensor_count(&constant->tensor) : 0;
}

// A scale or zero point that DequantizeLinear takes: one number, or a list of `channels`.
static bool fits(const tap_value *value, size_t channels) {
    return !value || count_of(value) == 1 ||
           (count_of(value) == channels && channels && value->tensor.shape.rank == 1);
}

// A product's operands as they are to be dequantised. If A has no scale, it is already real.
typedef struct product {
    const tap_node *node;
    tap_value *a[TAP_CODE_PARTS];
    tap_value *b[TAP_CODE_PARTS];
} product;

static product product_of(const tap_node *node) {
    return (product){
        node,
        {tap_input_in_role(node, TAP_ROLE_A), tap_input_in_role(node, TAP_ROLE_A_SCALE),
         tap_input_in_role(node, TAP_ROLE_A_ZERO_POINT)},
        {tap_input_in_role(node, TAP_ROLE_B), tap_input_in_role(node, TAP_ROLE_B_SCALE),
         tap_input_in_role(node, TAP_ROLE_B_ZERO_POINT)}};
}

static int channel_axis(const tap_node *node) {
    const tap_op *op = tap_summing_op(node);
    const bool is_first = op == &tap_op_conv || ((const tap_gemm_params *)node->params)->transB;
    return is_first ? 0 : -1;
}

// The channels of constant weights; otherwise 0.
static size_t channel_count(const product *p) {
    const tap_value *weights = p->b[TAP_CODES];
    const tap_shape *shape = &weights->tensor.shape;
    const bool is_matrix = tap_is_constant(weights) && shape->rank > 1;
    return is_matrix ? (size_t)shape->dims[channel_axis(p->node) ? shape->rank - 1 : 0] : 0;
}

static bool has_fixed_weights(const product *p) {
    return p->b[TAP_SCALE] && fits(p->b[TAP_SCALE], channel_count(p)) &&
           fits(p->b[TAP_ZERO_POINT], channel_count(p)) && tap_has_float32_scales(p->node);
}

// Replaces `*list`, unless NULL, with `count` of its elements, which repeat if there is one, times
// `factor`.
static tap_status spread(const tap_rewriter *rewriter, const tap_node *root, const char *role,
                         size_t count, double factor, tap_value **list) {
    if (!*list || (tap_tensor_count(&(*list)->tensor) == count && factor == 1)) {
        return NULL;
    }
    const tap_tensor *given = &(*list)->tensor;
    *list = tap_graph_add_constant(rewriter->graph, root, role, TAP_VALUE_WEIGHT, given->dtype,
                                   &(tap_shape){1, {(int64_t)count}});
    TAP_CHECK_ALLOC(*list);
    for (size_t i = 0; i < count; i++) {
        tap_set_real(&(*list)->tensor, i, factor * tap_real_at(given, i % tap_tensor_count(given)));
    }
    return NULL;
}

static tap_status dequantize_bias(const tap_rewriter *rewriter, tap_node *root, const product *p,
                                  tap_value **bias) {
    const bool is_gemm = tap_summing_op(p->node) == &tap_op_gemm;
    const double alpha = is_gemm ? ((const tap_gemm_params *)p->node->params)->alpha : 1;
    tap_value *parts[TAP_CODE_PARTS] = {*bias, p->b[TAP_SCALE]};
    TAP_TRY(spread(rewriter, root, "bias_scale", count_of(parts[TAP_SCALE]),
                   alpha * tap_real_at(&p->a[TAP_SCALE]->tensor, 0), &parts[TAP_SCALE]));
    return tap_add_dequantize(rewriter, root, 2, -1, parts, bias);
}

// Gives the float op that does the product, on operands that are new parts of `root`.
static tap_status in_floats(const tap_rewriter *rewriter, tap_node *root, product *p,
                            tap_value *inputs[3], tap_node_spec *spec) {
    const size_t count = tap_max_size(count_of(p->b[TAP_SCALE]), count_of(p->b[TAP_ZERO_POINT]));
    TAP_TRY(spread(rewriter, root, "scales", count, 1, &p->b[TAP_SCALE]));
    TAP_TRY(spread(rewriter, root, "zero_points", count, 1, &p->b[TAP_ZERO_POINT]));
    inputs[0] = p->a[TAP_CODES];
    TAP_TRY(p->a[TAP_SCALE] ? tap_add_dequantize(rewriter, root, 0, 0, p->a, &inputs[0]) : NULL);
    TAP_TRY(tap_add_dequantize(rewriter, root, 1, channel_axis(p->node), p->b, &inputs[1]));
    inputs[2] = tap_input_in_role(p->node, TAP_ROLE_SUM_BIAS);
    TAP_TRY(inputs[2] ? dequantize_bias(rewriter, root, p, &inputs[2]) : NULL);
    *spec = (tap_node_spec){tap_summing_op(p->node), p->node->params, p->node->name, inputs,
                            inputs[2] ? 3 : 2};
    tap_value *addend = tap_input_in_role(p->node, TAP_ROLE_REAL_BIAS);
    if (addend) {
        TAP_TRY(tap_patch_add_part(rewriter, root, spec, "product", &inputs[0]));
        inputs[1] = addend;
        *spec = (tap_node_spec){&tap_op_add, tap_op_add.defaults, NULL, inputs, 2};
    }
    return NULL;
}

static tap_status unfold_product(const tap_rewriter *rewriter, tap_node *node) {
    product p = product_of(node);
    tap_value *y[] = {NULL, tap_input_in_role(node, TAP_ROLE_Y_SCALE),
                      tap_input_in_role(node, TAP_ROLE_Y_ZERO_POINT)};
    const tap_value *bias = tap_input_in_role(node, TAP_ROLE_SUM_BIAS);
    if (!p.a[TAP_SCALE] || !fits(p.a[TAP_SCALE], 0) || !fits(p.a[TAP_ZERO_POINT], 0) ||
        !has_fixed_weights(&p) || !fits(y[TAP_SCALE], 0) || !fits(y[TAP_ZERO_POINT], 0) ||
        !y[TAP_SCALE] != !y[TAP_ZERO_POINT] || (bias && count_of(bias) != channel_count(&p)) ||
        !fits(bias, channel_count(&p))) {
        return NULL;
    }
    tap_value *inputs[3];
    tap_node_spec real;
    TAP_TRY(in_floats(rewriter, node, &p, inputs, &real));
    if (!y[TAP_SCALE]) {
        return tap_patch_node(rewriter, "unfold a QLinear op", node, &real);
    }
    TAP_TRY(tap_patch_add_part(rewriter, node, &real, "reals", &y[TAP_CODES]));
    return tap_patch_quantize(rewriter, node, y);
}

// The rank of a channels-last pool's operand, or 0 if only shapes would tell.
static int rank_of_pool(const tap_node *node) {
    const size_t spatial = ((const tap_window_params *)node->params)->kernel_shape.count;
    const tap_node *source = node->inputs[0]->producer;
    const bool is_moved = source && source->op == &tap_op_transpose;
    const size_t rank = spatial    ? spatial + 2
                        : is_moved ? ((const tap_transpose_params *)source->params)->perm.count
                                   : 0;
    return rank <= TAP_MAX_RANK ? (int)rank : 0;
}

static tap_status unfold_qlinear(const tap_rewriter *rewriter, tap_node *node) {
    const size_t scale = tap_qlinear_scale_input(node);
    bool is_fixed = tap_has_float32_scales(node) && tap_input_value(node, scale + 1);
    for (size_t i = 0; i < node->input_count; i++) {
        const bool is_codes = i != scale && i % 3 == tap_qlinear_codes_input(node, 0);
        const bool is_zero_point =
            i == scale + 1 || i % 3 == (tap_qlinear_codes_input(node, 0) + 2) % 3;
        is_fixed &= node->inputs[i] ? is_codes || fits(node->inputs[i], 0) : is_zero_point;
    }
    const int rank = is_fixed && tap_qlinear_is_channels_last(node) ? rank_of_pool(node) : -1;
    return is_fixed && rank && (scale || node->input_count % 3 == 2)
               ? tap_unfold_qlinear(rewriter, node, rank)
               : NULL;
}

static bool only_picks_elements(const tap_node *node) {
    const tap_op *op = node->op;
    if (op == &tap_op_resize) {
        const tap_resize_params *params = node->params;
        return params->mode == TAP_FILTER_NEAREST &&
               params->coordinate_transformation_mode != TAP_RESIZE_CROP;
    }
    return node->output_count == 1 &&
           (op == &tap_op_max_pool || op == &tap_op_transpose || op == &tap_op_slice ||
            op == &tap_op_gather || op == &tap_op_depth_to_space || op == &tap_op_space_to_depth ||
            op == &tap_op_reshape || op == &tap_op_flatten || op == &tap_op_squeeze ||
            op == &tap_op_unsqueeze);
}

// A node like `node` that reads `first` in place of its first input.
static tap_status repeat_on(const tap_rewriter *rewriter, const tap_node *node, tap_value *first,
                            tap_node_spec *spec) {
    tap_value **inputs =
        tap_arena_copy(rewriter->graph->arena, node->inputs, node->input_count * sizeof *inputs);
    TAP_CHECK_ALLOC(inputs);
    inputs[0] = first;
    *spec = (tap_node_spec){node->op, node->params, node->name, inputs, node->input_count};
    return NULL;
}

// HTP holds codes as fixed point, so an op that picks among them must see their encoding.
static tap_status dequantize_around(const tap_rewriter *rewriter, tap_node *node) {
    const tap_node *quantize = node->inputs[0]->producer;
    if (!quantize || !tap_is_quantize(quantize) || !tap_has_one_encoding(quantize) ||
        !tap_input_value(quantize, TAP_ZERO_POINT) || !tap_has_float32_scales(quantize) ||
        !(tap_scalar_input(quantize, TAP_SCALE, 1) > 0) ||
        tap_dtype_bits(tap_input(quantize, TAP_ZERO_POINT)->dtype) > 16) {
        return NULL;
    }
    tap_value *parts[] = {node->inputs[0], quantize->inputs[TAP_SCALE],
                          quantize->inputs[TAP_ZERO_POINT]};
    tap_value *real_values = NULL;
    tap_node_spec same;
    TAP_TRY(tap_add_dequantize(rewriter, node, 0, 0, parts, &real_values));
    TAP_TRY(repeat_on(rewriter, node, real_values, &same));
    TAP_TRY(tap_patch_add_part(rewriter, node, &same, "reals", &parts[TAP_CODES]));
    return tap_patch_quantize(rewriter, node, parts);
}

// Likewise for a table of codes, as ONNX Runtime quantises an embedding.
static tap_status dequantize_table(const tap_rewriter *rewriter, tap_node *node) {
    const tap_node *gather = tap_private_producer(node->inputs[0], &tap_op_gather);
    if (!gather || !tap_is_constant(gather->inputs[0]) ||
        tap_dtype_is_float(tap_input(gather, 0)->dtype) || !tap_has_one_encoding(node) ||
        ((const tap_linear_params *)node->params)->output_dtype) {
        return NULL;
    }
    tap_value *parts[] = {gather->inputs[0], node->inputs[TAP_SCALE],
                          tap_input_value(node, TAP_ZERO_POINT)};
    tap_value *table = NULL;
    tap_node_spec same;
    TAP_TRY(tap_add_dequantize(rewriter, node, 0, 0, parts, &table));
    TAP_TRY(repeat_on(rewriter, gather, table, &same));
    return tap_patch_node(rewriter, "dequantise a table before its Gather", node, &same);
}

static tap_status unfold_static(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (tap_summing_op(node)) {
            TAP_TRY(unfold_product(rewriter, node));
        } else if (tap_is_qlinear(node)) {
            TAP_TRY(unfold_qlinear(rewriter, node));
        } else if (only_picks_elements(node)) {
            TAP_TRY(dequantize_around(rewriter, node));
        } else if (tap_is_dequantize(node)) {
            TAP_TRY(dequantize_table(rewriter, node));
        }
    }
    return NULL;
}

// If the parts are the three results of a DynamicQuantizeLinear, makes them its operand.
static bool skip_quantizing(tap_value *parts[TAP_CODE_PARTS]) {
    const tap_node *source = tap_produced_by(parts[TAP_CODES], &tap_op_dynamic_quantize_linear);
    for (size_t i = 0; i < TAP_CODE_PARTS; i++) {
        if (!source || parts[i] != source->outputs[i]) {
            return false;
        }
    }
    parts[TAP_CODES] = source->inputs[0];
    parts[TAP_SCALE] = parts[TAP_ZERO_POINT] = NULL;
    return true;
}

// Matches Cast(sums) * (a_scale * b_scale), with the factors of each product in either order.
static bool match_scaled_sums(const tap_node *root, product *p) {
    for (size_t side = 0; root->op == &tap_op_mul && side < 2; side++) {
        const tap_node *cast = tap_produced_by(root->inputs[side], &tap_op_cast);
        const tap_node *sums = cast ? cast->inputs[0]->producer : NULL;
        const tap_node *scales = tap_produced_by(root->inputs[!side], &tap_op_mul);
        if (sums && scales && ((const tap_cast_params *)cast->params)->to == TAP_FLOAT32 &&
            (sums->op == &tap_op_matmul_integer || sums->op == &tap_op_conv_integer)) {
            const bool is_second = tap_is_constant(scales->inputs[1]);
            *p = product_of(sums);
            p->a[TAP_SCALE] = scales->inputs[!is_second];
            p->b[TAP_SCALE] = scales->inputs[is_second];
            // A list would broadcast along a Conv's last axis, and not along its channels.
            return p->b[TAP_SCALE]->tensor.shape.rank <= 1 &&
                   (sums->op == &tap_op_matmul_integer || count_of(p->b[TAP_SCALE]) == 1);
        }
    }
    return false;
}

// An encoding on HTP is fixed, so there the activations stay in FP16. That changes the result, by
// making it more exact, so these patches are not checked against what they replace.
static tap_status unfold_dynamic(tap_rewriter *rewriter) {
    const tap_rewriter unchecked = {rewriter->graph, .pass = rewriter->pass};
    TAP_EACH_NODE (node, rewriter->graph) {
        product p = tap_summing_op(node) ? product_of(node) : (product){0};
        tap_value *inputs[3] = {tap_input_value(node, 0), tap_input_value(node, 1),
                                tap_input_value(node, 2)};
        tap_node_spec real = {&tap_op_identity, NULL, NULL, inputs, 1};
        const bool is_product =
            node->op == &tap_op_dynamic_quantize_matmul ||
            ((node->op == &tap_op_matmul_integer_to_float || match_scaled_sums(node, &p)) &&
             skip_quantizing(p.a));
        if (is_product && has_fixed_weights(&p)) {
            TAP_TRY(in_floats(&unchecked, node, &p, inputs, &real));
        } else if (!tap_is_dequantize(node) || !skip_quantizing(inputs)) {
            continue;
        }
        TAP_TRY(tap_patch_node(&unchecked, "keep activations in floats", node, &real));
    }
    return NULL;
}

const tap_pass *const tap_qnn_portable_passes[] = {
    &(const tap_pass){"unfold dynamic quantisation", unfold_dynamic},
    &(const tap_pass){"unfold integer ops", unfold_static},
    NULL,
};
