#include "backends/cpu/passes/links.h"

#include <math.h>

#include "backends/cpu/products.h"
#include "backends/cpu/tail.h"
#include "graph/rewrite.h"
#include "ops/elementwise/unary.h"
#include "ops/layers/matmul.h"
#include "ops/layers/normalization.h"
#include "passes/match.h"

static const struct {
    const tap_op *op;
    tap_unary f; // the op's own attributes replace alpha and beta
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

// What a node is to become.
typedef struct draft {
    tap_tail tail;
    tap_value *inputs[TAP_WALK_MAX_VIEWS];
    size_t input_count;
} draft;

static void add_unary(draft *d, tap_unary f) {
    d->tail.links[d->tail.count++] = (tap_link){.unary = f, .input = TAP_NO_INPUT};
}

// Adding minus zero changes no number, nor the sign of a zero.
static void add_factor(draft *d, float factor) {
    add_unary(d, (tap_unary){TAP_UNARY_AFFINE, factor, -0.0F});
}

static void add_number(draft *d, tap_binary_kind kind, float number, bool is_swapped) {
    int exponent = 0;
    const bool has_exact_inverse = fabsf(frexpf(number, &exponent)) == 0.5F && isnormal(1 / number);
    if (kind == TAP_BINARY_MUL || (kind == TAP_BINARY_DIV && !is_swapped && has_exact_inverse)) {
        add_factor(d, kind == TAP_BINARY_MUL ? number : 1 / number);
    } else if (kind == TAP_BINARY_ADD || (kind == TAP_BINARY_SUB && !is_swapped)) {
        add_unary(d, (tap_unary){TAP_UNARY_AFFINE, 1, kind == TAP_BINARY_ADD ? number : -number});
    } else {
        d->tail.links[d->tail.count++] =
            (tap_link){true, {0}, kind, is_swapped, TAP_NO_INPUT, number};
    }
}

static void add_binary(draft *d, tap_binary_kind kind, tap_value *other, bool is_swapped) {
    const bool keeps_shape = tap_tensor_count(&other->tensor) == 1;
    if (keeps_shape && tap_is_constant(other)) {
        add_number(d, kind, (float)tap_real_at(&other->tensor, 0), is_swapped);
        return;
    }
    d->tail.links[d->tail.count++] = (tap_link){true, {0}, kind, is_swapped, d->input_count};
    d->inputs[d->input_count++] = other;
}

static bool draft_activation(const tap_node *node, tap_unary f, draft *d) {
    if (node->op->params_size) {
        const tap_activation_params *params = node->params;
        f = (tap_unary){params->approximate ? TAP_UNARY_GELU_TANH : f.kind, params->alpha,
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

static bool draft_clamp(const tap_node *node, draft *d) {
    if (!tap_inputs_are_constant(node, 1)) {
        return false;
    }
    const double low = tap_scalar_input(node, 1, node->op == &tap_op_relu ? 0 : -INFINITY);
    const double high = tap_scalar_input(node, 2, INFINITY);
    add_unary(d, (tap_unary){TAP_UNARY_CLAMP, (float)low, (float)high});
    return !isnan(low) && !isnan(high);
}

static bool draft_power(const tap_node *node, draft *d) {
    if (!tap_is_constant(node->inputs[1]) || tap_tensor_count(tap_input(node, 1)) != 1) {
        return false;
    }
    const double power = tap_real_at(tap_input(node, 1), 0);
    add_unary(d, (tap_unary){TAP_UNARY_SQUARE});
    if (power == 3) {
        add_binary(d, TAP_BINARY_MUL, node->inputs[0], false);
    }
    return power == 2 || power == 3;
}

static bool draft_arithmetic(const tap_node *node, tap_binary_kind kind, draft *d) {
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
    // Only a binary link can broadcast the first input.
    return d->tail.links[0].is_binary ||
           tap_tensor_count(tap_input(node, 0)) == tap_tensor_count(tap_output(node, 0));
}

// A QuantizeLinear and the DequantizeLinear that undoes it.
static bool draft_snap(const tap_node *node, draft *d) {
    const tap_grid *grid = node->params;
    add_unary(d, (tap_unary){TAP_UNARY_SNAP, grid->low - grid->zero_point,
                             grid->high - grid->zero_point, grid->scale});
    return true;
}

static bool draft_elementwise(const tap_node *node, draft *d) {
    for (size_t i = 0; i < TAP_COUNT_OF(unaries); i++) {
        if (node->op == unaries[i].op) {
            return draft_activation(node, unaries[i].f, d);
        }
    }
    for (size_t i = 0; i < TAP_COUNT_OF(binaries); i++) {
        if (node->op == binaries[i].op) {
            return draft_arithmetic(node, binaries[i].kind, d);
        }
    }
    if (node->op == &tap_op_relu || node->op == &tap_op_clip) {
        return draft_clamp(node, d);
    }
    if (node->op == &tap_op_snap) {
        return draft_snap(node, d);
    }
    return node->op == &tap_op_pow ? draft_power(node, d) : node->op == &tap_op_cast;
}

static tap_status draft_batch_norm(tap_graph *graph, const tap_node *node, draft *d) {
    const tap_shape *x = &tap_input(node, 0)->shape;
    const tap_shape channels = {1, {x->dims[1]}};
    tap_value *parts[] = {
        tap_graph_add_constant(graph, node, "scale", TAP_VALUE_FOLDED, TAP_FLOAT32, &channels),
        tap_graph_add_constant(graph, node, "shift", TAP_VALUE_FOLDED, TAP_FLOAT32, &channels),
    };
    TAP_CHECK_ALLOC(parts[0] && parts[1]);
    tap_align_vector(&parts[0]->tensor, x->rank - 2);
    tap_align_vector(&parts[1]->tensor, x->rank - 2);
    for (size_t c = 0; c < (size_t)x->dims[1]; c++) {
        double scale = 0;
        double shift = 0;
        tap_batch_norm_affine(node, c, &scale, &shift);
        tap_set_real(&parts[0]->tensor, c, scale);
        tap_set_real(&parts[1]->tensor, c, shift);
    }
    add_binary(d, TAP_BINARY_MUL, parts[0], false);
    add_binary(d, TAP_BINARY_ADD, parts[1], false);
    return NULL;
}

static bool is_fixed_batch_norm(const tap_node *node) {
    return node->op == &tap_op_batch_norm && !tap_batch_norm_is_training(node) &&
           tap_input(node, 0)->shape.rank > 1 && tap_inputs_are_constant(node, 1);
}

static bool approximates(const tap_tail *tail) {
    for (size_t i = 0; i < tail->count; i++) {
        if (!tail->links[i].is_binary && tail->links[i].unary.kind >= TAP_UNARY_HARD_SIGMOID) {
            return true;
        }
    }
    return false;
}

static tap_status attach(tap_graph *graph, tap_node *node, const tap_tail *tail) {
    node->tail = tap_arena_copy(graph->arena, tail, sizeof *tail);
    TAP_CHECK_ALLOC(node->tail);
    return NULL;
}

static tap_status attach_alone(tap_graph *graph, tap_node *node, bool may_approximate) {
    draft d = {{.stands_alone = true}, {node->inputs[0]}, 1};
    if (is_fixed_batch_norm(node)) {
        if (!may_approximate) {
            return NULL;
        }
        TAP_TRY(draft_batch_norm(graph, node, &d));
    } else if (!draft_elementwise(node, &d) || (!may_approximate && approximates(&d.tail))) {
        return NULL;
    }
    const tap_fusion same = {node->op, node->params, node->name, d.inputs, d.input_count};
    TAP_TRY(tap_graph_fuse(graph, node, &same));
    return attach(graph, node, &d.tail);
}

// Has a node of its own multiply a Gemm's third input by beta, and give it the shape of `like`.
static tap_status scale_addend(tap_graph *graph, tap_node *gemm, const tap_tensor *like) {
    tap_value *scaled = tap_graph_add_helper(graph, gemm, "addend");
    TAP_CHECK_ALLOC(scaled);
    scaled->tensor = tap_tensor_plain(like->dtype, &like->shape);
    const tap_fusion product = {&tap_op_mul, .inputs = &gemm->inputs[2], .input_count = 1};
    TAP_TRY(tap_graph_add_part(graph, gemm, &product, &scaled, 1));
    tap_node_set_input(gemm, 2, scaled);
    const tap_link factor = {true, .binary = TAP_BINARY_MUL, .input = TAP_NO_INPUT,
                             .number = ((const tap_gemm_params *)gemm->params)->beta};
    return attach(graph, gemm->previous, &(tap_tail){true, 1, {factor}});
}

// Its scaling and its third input are the start of its tail.
static tap_status attach_to_gemm(tap_graph *graph, tap_node *node) {
    const tap_gemm_params *params = node->params;
    draft d = {0};
    if (params->alpha != 1) {
        add_factor(&d, params->alpha);
    }
    if (tap_input_value(node, 2) && params->beta != 0) {
        tap_operand unused;
        if (!tap_operand_strides(tap_input(node, 2), tap_output(node, 0), &unused)) {
            TAP_TRY(scale_addend(graph, node, tap_output(node, 0)));
        } else if (params->beta != 1) {
            TAP_TRY(scale_addend(graph, node, tap_input(node, 2)));
        }
        d.tail.links[d.tail.count++] = (tap_link){true, .binary = TAP_BINARY_ADD, .input = 2};
    }
    return attach(graph, node, &d.tail);
}

tap_status tap_attach_tails(tap_graph *graph, bool may_approximate) {
    TAP_EACH_NODE (node, graph) {
        if (tap_runs_as_product(node)) {
            const bool scales = node->op == &tap_op_gemm || node->op == &tap_op_fused_matmul;
            TAP_TRY(scales ? attach_to_gemm(graph, node) : attach(graph, node, &(tap_tail){0}));
        } else if (tap_is_tunable(node)) {
            TAP_TRY(attach_alone(graph, node, may_approximate));
        }
    }
    return NULL;
}
