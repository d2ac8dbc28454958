// Lowers element-wise ops to post-ops.

#include <math.h>

#include "backends/cpu/epilogue/run.h"
#include "backends/cpu/passes/passes.h"
#include "backends/cpu/products.h"
#include "ops/elementwise/unary.h"
#include "ops/layers/matmul.h"
#include "ops/layers/normalization.h"
#include "passes/match.h"

static const struct {
    const tap_op *op;
    tap_unary_params f; // the op's own attributes replace alpha and beta
} unaries[] = {
    {&tap_op_abs, {TAP_UNARY_ABS}},
    {&tap_op_neg, {TAP_UNARY_AFFINE, -1, -0.0F}},
    {&tap_op_reciprocal, {TAP_UNARY_RECIPROCAL}},
    {&tap_op_sqrt, {TAP_UNARY_SQRT}},
    {&tap_op_leaky_relu, {TAP_UNARY_LEAKY_RELU}},
    {&tap_op_hard_sigmoid, {TAP_UNARY_HARD_SIGMOID}},
    {&tap_op_hard_swish, {TAP_UNARY_HARD_SWISH, 1.0F / 6, 0.5F}},
    {&tap_op_sigmoid, {TAP_UNARY_SIGMOID}},
    {&tap_op_swish, {TAP_UNARY_SWISH}},
    {&tap_op_quick_gelu, {TAP_UNARY_SWISH}},
    {&tap_op_swiglu, {TAP_UNARY_SWISH}},
    {&tap_op_tanh, {TAP_UNARY_TANH}},
    {&tap_op_gelu, {TAP_UNARY_GELU}},
    {&tap_op_geglu, {TAP_UNARY_GELU}},
    {&tap_op_bias_gelu, {TAP_UNARY_GELU}},
    {&tap_op_fast_gelu, {TAP_UNARY_GELU}},
    {&tap_op_erf, {TAP_UNARY_ERF}},
    {&tap_op_exp, {TAP_UNARY_EXP}},
};

static const struct {
    const tap_op *op;
    tap_binary_kind kind;
} binaries[] = {
    {&tap_op_add, TAP_BINARY_ADD}, {&tap_op_sum, TAP_BINARY_ADD},     {&tap_op_sub, TAP_BINARY_SUB},
    {&tap_op_mul, TAP_BINARY_MUL}, {&tap_op_div, TAP_BINARY_DIV},     {&tap_op_max, TAP_BINARY_MAX},
    {&tap_op_min, TAP_BINARY_MIN}, {&tap_op_prelu, TAP_BINARY_PRELU},
};

// The epilogue and the inputs that will replace a node.
typedef struct epilogue_builder {
    tap_epilogue epilogue;
    tap_value *inputs[TAP_WALK_MAX_VIEWS];
    size_t input_count;
} epilogue_builder;

static void add_unary(epilogue_builder *d, tap_unary_params f) {
    d->epilogue.post_ops[d->epilogue.count++] = (tap_post_op){.unary = f, .input = TAP_NO_INPUT};
}

// Adding minus zero changes no number, nor the sign of a zero.
static void add_factor(epilogue_builder *d, float factor) {
    add_unary(d, (tap_unary_params){TAP_UNARY_AFFINE, factor, -0.0F});
}

static void add_number(epilogue_builder *d, tap_binary_kind kind, float number, bool is_swapped) {
    int exponent = 0;
    const bool has_exact_inverse = fabsf(frexpf(number, &exponent)) == 0.5F && isnormal(1 / number);
    if (kind == TAP_BINARY_MUL || (kind == TAP_BINARY_DIV && !is_swapped && has_exact_inverse)) {
        add_factor(d, kind == TAP_BINARY_MUL ? number : 1 / number);
    } else if (kind == TAP_BINARY_ADD || (kind == TAP_BINARY_SUB && !is_swapped)) {
        add_unary(
            d, (tap_unary_params){TAP_UNARY_AFFINE, 1, kind == TAP_BINARY_ADD ? number : -number});
    } else {
        d->epilogue.post_ops[d->epilogue.count++] =
            (tap_post_op){true, {0}, kind, is_swapped, TAP_NO_INPUT, number};
    }
}

static void add_binary(epilogue_builder *d, tap_binary_kind kind, tap_value *other,
                       bool is_swapped) {
    const bool keeps_shape = tap_tensor_count(&other->tensor) == 1;
    if (keeps_shape && tap_is_constant(other)) {
        add_number(d, kind, (float)tap_real_at(&other->tensor, 0), is_swapped);
        return;
    }
    d->epilogue.post_ops[d->epilogue.count++] =
        (tap_post_op){true, {0}, kind, is_swapped, d->input_count};
    d->inputs[d->input_count++] = other;
}

static bool lower_activation(const tap_node *node, tap_unary_params f, epilogue_builder *d) {
    if (node->op->params_size) {
        const tap_activation_params *params = node->params;
        f = (tap_unary_params){params->approximate ? TAP_UNARY_GELU_TANH : f.kind, params->alpha,
                               params->beta};
    }
    const bool gates = node->op == &tap_op_swiglu || node->op == &tap_op_geglu;
    if (tap_input_value(node, 1) && !gates) {
        add_binary(d, TAP_BINARY_ADD, node->inputs[1], false);
    }
    add_unary(d, f);
    if (gates) {
        add_binary(d, TAP_BINARY_MUL, node->inputs[1], false);
    }
    return true;
}

static bool lower_clamp(const tap_node *node, epilogue_builder *d) {
    if (!tap_inputs_are_constant(node, 1)) {
        return false;
    }
    const double low = tap_scalar_input(node, 1, node->op == &tap_op_relu ? 0 : -INFINITY);
    const double high = tap_scalar_input(node, 2, INFINITY);
    add_unary(d, (tap_unary_params){TAP_UNARY_CLAMP, (float)low, (float)high});
    return !isnan(low) && !isnan(high);
}

static bool lower_power(const tap_node *node, epilogue_builder *d) {
    if (!tap_is_constant(node->inputs[1]) || tap_tensor_count(tap_input(node, 1)) != 1) {
        return false;
    }
    const double power = tap_real_at(tap_input(node, 1), 0);
    add_unary(d, (tap_unary_params){TAP_UNARY_SQUARE});
    if (power == 3) {
        add_binary(d, TAP_BINARY_MUL, node->inputs[0], false);
    }
    return power == 2 || power == 3;
}

static bool lower_arithmetic(const tap_node *node, tap_binary_kind kind, epilogue_builder *d) {
    if (node->input_count > TAP_COUNT_OF(d->inputs)) {
        return false;
    }
    if (node->input_count == 2 &&
        tap_tensor_count(tap_input(node, 0)) < tap_tensor_count(tap_input(node, 1))) {
        d->inputs[0] = node->inputs[1];
        add_binary(d, kind, node->inputs[0], true);
        return true;
    }
    for (size_t i = 1; i < node->input_count; i++) {
        add_binary(d, kind, node->inputs[i], false);
    }
    // Only a binary post-op can broadcast the first input.
    return d->epilogue.post_ops[0].is_binary ||
           tap_tensor_count(tap_input(node, 0)) == tap_tensor_count(tap_output(node, 0));
}

static bool lower_elementwise(const tap_node *node, epilogue_builder *d) {
    for (size_t i = 0; i < TAP_COUNT_OF(unaries); i++) {
        if (node->op == unaries[i].op) {
            return lower_activation(node, unaries[i].f, d);
        }
    }
    for (size_t i = 0; i < TAP_COUNT_OF(binaries); i++) {
        if (node->op == binaries[i].op) {
            return lower_arithmetic(node, binaries[i].kind, d);
        }
    }
    if (node->op == &tap_op_relu || node->op == &tap_op_clip) {
        return lower_clamp(node, d);
    }
    return node->op == &tap_op_pow && lower_power(node, d);
}

static tap_status lower_batch_norm(tap_graph *graph, const tap_node *node, epilogue_builder *d) {
    const tap_shape *x = &tap_input(node, 0)->shape;
    const tap_shape channels = {1, {x->dims[1]}};
    tap_value *parts[] = {
        tap_graph_add_constant(graph, node, "scale", TAP_VALUE_FOLDED, TAP_FLOAT32, &channels),
        tap_graph_add_constant(graph, node, "shift", TAP_VALUE_FOLDED, TAP_FLOAT32, &channels),
    };
    TAP_CHECK_ALLOC(parts[0] && parts[1]);
    tap_align_vector(&parts[0]->tensor, x->rank - 2);
    tap_align_vector(&parts[1]->tensor, x->rank - 2);
    tap_batch_norm_affines(node, &parts[0]->tensor, &parts[1]->tensor);
    add_binary(d, TAP_BINARY_MUL, parts[0], false);
    add_binary(d, TAP_BINARY_ADD, parts[1], false);
    return NULL;
}

static bool is_fixed_batch_norm(const tap_node *node) {
    return node->op == &tap_op_batch_norm && !tap_batch_norm_is_training(node) &&
           tap_input(node, 0)->shape.rank > 1 && tap_inputs_are_constant(node, 1);
}

static bool approximates(const tap_epilogue *epilogue) {
    for (const tap_post_op *op = epilogue->post_ops; op < epilogue->post_ops + epilogue->count;
         op++) {
        if (!op->is_binary && op->unary.kind >= TAP_UNARY_HARD_SIGMOID) {
            return true;
        }
    }
    return false;
}

// The spec points into `d`.
static tap_status finish_epilogue(tap_graph *graph, const epilogue_builder *d, const char *label,
                                  tap_shape least_shape, tap_node_spec *spec) {
    const tap_elementwise_params params = {d->epilogue, label, least_shape};
    *spec =
        (tap_node_spec){&tap_op_elementwise, tap_arena_copy(graph->arena, &params, sizeof params),
                        NULL, d->inputs, d->input_count};
    TAP_CHECK_ALLOC(spec->params);
    return NULL;
}

static tap_status lower(const tap_rewriter *rewriter, tap_node *node) {
    const bool may_approximate = !tap_cpu_of(rewriter)->base.environment->is_replay;
    epilogue_builder d = {.inputs = {node->inputs[0]}, 1};
    if (is_fixed_batch_norm(node)) {
        if (!may_approximate) {
            return NULL;
        }
        TAP_TRY(lower_batch_norm(rewriter->graph, node, &d));
    } else if (!lower_elementwise(node, &d) || (!may_approximate && approximates(&d.epilogue))) {
        return NULL;
    }
    // A constant that has become a number may have had more axes than the other operands.
    const tap_shape ones = tap_shape_pad(&(tap_shape){0}, tap_output(node, 0)->shape.rank);
    tap_node_spec spec;
    TAP_TRY(finish_epilogue(rewriter->graph, &d, node->op->name, ones, &spec));
    return tap_patch_node(rewriter, "lower to post-ops", node, &spec);
}

// Gives a Gemm's third input times beta, in a shape that a post-op can add.
static tap_status scale_addend(const tap_rewriter *rewriter, tap_node *gemm, tap_value **addend) {
    const float beta = ((const tap_gemm_params *)gemm->params)->beta;
    tap_f32_operand unused;
    const bool is_matrix = tap_operand_strides(tap_input(gemm, 2), tap_output(gemm, 0), &unused);
    *addend = gemm->inputs[2];
    if (is_matrix && beta == 1) {
        return NULL;
    }
    const tap_post_op factor = {true, .binary = TAP_BINARY_MUL, .input = TAP_NO_INPUT,
                                .number = beta};
    const epilogue_builder d = {{1, {factor}}, {*addend}, 1};
    tap_node_spec spec;
    TAP_TRY(finish_epilogue(rewriter->graph, &d, tap_op_mul.name,
                            is_matrix ? (tap_shape){0} : tap_output(gemm, 0)->shape, &spec));
    return tap_patch_add_part(rewriter, gemm, &spec, "addend", addend);
}

// The kernels only multiply, so alpha, beta and the third input become an epilogue.
static tap_status lower_gemm(const tap_rewriter *rewriter, tap_node *node) {
    tap_arena *arena = rewriter->graph->arena;
    tap_gemm_params *plain = tap_arena_copy(arena, node->params, node->op->params_size);
    tap_fused_params *params = TAP_NEW(arena, tap_fused_params, 1);
    TAP_CHECK_ALLOC(plain && params);
    epilogue_builder d = {.inputs = {node->inputs[0], node->inputs[1]}, node->op->inputs.most};
    if (plain->alpha != 1) {
        add_factor(&d, plain->alpha);
    }
    if (tap_input_value(node, 2) && plain->beta != 0) {
        TAP_TRY(scale_addend(rewriter, node, &d.inputs[d.input_count]));
        d.epilogue.post_ops[d.epilogue.count++] =
            (tap_post_op){true, .binary = TAP_BINARY_ADD, .input = d.input_count++};
    }
    plain->alpha = 1;
    *params = (tap_fused_params){d.epilogue, node->op, plain};
    return tap_patch_node(rewriter, "lower Gemm's scaling to an epilogue", node,
                          &(tap_node_spec){&tap_op_fused, params, NULL, d.inputs, d.input_count});
}

static tap_status run(tap_rewriter *rewriter) {
    TAP_EACH_NODE (node, rewriter->graph) {
        if (tap_is_tunable(node)) {
            TAP_TRY(tap_is_scaled_product(node) ? lower_gemm(rewriter, node)
                                                : lower(rewriter, node));
        }
    }
    return NULL;
}

const tap_pass tap_cpu_pass_lower_elementwise = {"lower element-wise ops", run};
