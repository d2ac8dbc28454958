// Activations with a second input: a slope, a bias, or a value that the activation gates.

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"

enum { X, OTHER };

static tap_status infer_broadcast(const tap_node *node) {
    TAP_TRY(tap_require_same_type(node, OTHER, X));
    TAP_TRY(tap_require_broadcast(node, OTHER, &tap_input(node, X)->shape));
    return tap_infer_same(node);
}

static double prelu(double x, double slope) {
    return x < 0 ? x * slope : x;
}

static int64_t prelu_ints(int64_t x, int64_t slope) {
    return x < 0 ? (int64_t)((uint64_t)x * (uint64_t)slope) : x;
}

static int64_t prelu_uint64(int64_t x, int64_t slope) {
    (void)slope;
    return x;
}

const tap_op tap_op_prelu = {
    .name = "PRelu",
    .inputs = {2, 2},
    .infer = infer_broadcast,
    .evaluate = tap_evaluate_binary,
    .detail =
        &(const tap_binary_math){.real = prelu, .integer = prelu_ints, .uint64 = prelu_uint64},
};

// In the rest, `detail` is the activation's own op. The result is rounded only once, at the end.

static tap_status widen(const tap_tensor *x, tap_arena *scratch, tap_tensor *wide) {
    *wide = tap_tensor_plain(TAP_FLOAT64, &x->shape);
    wide->data = tap_tensor_doubles(x, scratch);
    TAP_CHECK_ALLOC(wide->data);
    return NULL;
}

static void activate(const tap_node *node, const tap_tensor *wide) {
    const tap_op *activation = node->op->detail;
    const tap_unary_math *math = activation->detail;
    double *values = wide->data;
    for (size_t i = 0, count = tap_tensor_count(wide); i < count; i++) {
        values[i] = math->with_params(values[i], node->params);
    }
}

static tap_status evaluate_biased(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *bias = tap_optional_input(node, OTHER);
    tap_tensor wide;
    TAP_TRY(widen(tap_input(node, X), scratch, &wide));
    if (bias) {
        tap_apply_binary(tap_op_add.detail, &wide, bias, &wide);
    }
    activate(node, &wide);
    tap_set_doubles(tap_output(node, 0), wide.data);
    return NULL;
}

#define BIASED_GELU(is_approximate)                                                                \
    .domain = "com.microsoft", TAP_PARAMS(tap_activation_params, .approximate = (is_approximate)), \
    .infer = infer_broadcast, .evaluate = evaluate_biased, .detail = &tap_op_gelu

const tap_op tap_op_bias_gelu = {.name = "BiasGelu", .inputs = {2, 2}, BIASED_GELU(0)};
const tap_op tap_op_fast_gelu = {.name = "FastGelu", .inputs = {1, 2}, BIASED_GELU(1)};

static tap_status infer_gated(const tap_node *node) {
    const tap_shape *gate = &tap_input(node, X)->shape;
    const tap_shape *value = &tap_input(node, OTHER)->shape;
    TAP_TRY(tap_require_same_type(node, OTHER, X));
    TAP_REQUIRE(tap_shape_equal(gate, value),
                "'%s' has shape %s but '%s' has %s; expand one of them", node->inputs[X]->name,
                tap_shape_text(gate).chars, node->inputs[OTHER]->name, tap_shape_text(value).chars);
    return tap_infer_same(node);
}

static tap_status evaluate_gated(const tap_node *node, tap_arena *scratch) {
    tap_tensor wide;
    TAP_TRY(widen(tap_input(node, X), scratch, &wide));
    activate(node, &wide);
    tap_apply_binary(tap_op_mul.detail, &wide, tap_input(node, OTHER), tap_output(node, 0));
    return NULL;
}

const tap_op tap_op_geglu = {
    .name = "GeGLU",
    .inputs = {2, 2},
    .fields = tap_gelu_fields,
    TAP_PARAMS(tap_activation_params, 0),
    .infer = infer_gated,
    .evaluate = evaluate_gated,
    .detail = &tap_op_gelu,
};

const tap_op tap_op_swiglu = {
    .name = "SwiGLU",
    .inputs = {2, 2},
    .fields = (const tap_field[]){TAP_FIELD(tap_activation_params, alpha), {0}},
    TAP_PARAMS(tap_activation_params, .alpha = 1),
    .infer = infer_gated,
    .evaluate = evaluate_gated,
    .detail = &tap_op_swish,
};
