#include <math.h>

#include "backends/qnn/lowering.h"
#include "ops/elementwise/unary.h"

static tap_status lower_directly(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    return tap_qnn_add_wide(b, &(tap_qnn_op){self->type},
                            (tap_values){node->inputs, node->input_count},
                            (tap_values){node->outputs, 1});
}

static const char *refuses_gelu(const tap_node *node) {
    const tap_activation_params *params = node->params;
    return params->approximate ? "HTP's Gelu is not the tanh form" : NULL;
}

static const char *refuses_pow(const tap_node *node) {
    return tap_dtype_is_float(tap_input(node, 1)->dtype) ? NULL : "its exponent is an integer";
}

static const char *refuses_clip(const tap_node *node) {
    if (!tap_inputs_are_constant(node, 1)) {
        return "its bounds are not constant";
    }
    const bool is_ordered =
        tap_scalar_input(node, 1, -INFINITY) <= tap_scalar_input(node, 2, INFINITY);
    return is_ordered ? NULL : "its bounds cross";
}

static tap_status add_clamp(tap_qnn_builder *b, double low, double high, tap_value *y) {
    const double limit = tap_dtype_highest(TAP_FLOAT16);
    return tap_qnn_add(
        b, &(tap_qnn_op){"ReluMinMax",
                         {b->node->inputs[0]},
                         y,
                         {TAP_QNN_SCALAR("min_value", TAP_FLOAT32, fmax(low, -limit)),
                          TAP_QNN_SCALAR("max_value", TAP_FLOAT32, fmin(high, limit))}});
}

static tap_status lower_clip(tap_qnn_builder *b, const tap_lowering *self) {
    (void)self;
    const tap_node *node = b->node;
    return add_clamp(b, tap_scalar_input(node, 1, -INFINITY), tap_scalar_input(node, 2, INFINITY),
                     node->outputs[0]);
}

static tap_status lower_exp(tap_qnn_builder *b, const tap_lowering *self) {
    // In FP16, the exponential of this is already zero.
    enum { LOWEST_NEEDED = -20 };
    const tap_tensor *x = tap_input(b->node, 0);
    tap_qnn_op op = {self->type, {b->node->inputs[0]}, b->node->outputs[0]};
    if (tap_needs_maths_workaround(&b->environment->options, TAP_CLAMP_EXP, b->node)) {
        TAP_TRY(tap_qnn_temporary(b, "clamped", x->dtype, &x->shape, &op.inputs[0]));
        op.inputs[0]->tensor.storage.layout = x->storage.layout;
        TAP_TRY(add_clamp(b, LOWEST_NEEDED, INFINITY, op.inputs[0]));
    }
    return tap_qnn_add(b, &op);
}

static tap_status lower_leaky_relu(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_activation_params *params = b->node->params;
    tap_qnn_op op = {self->type, {b->node->inputs[0]}, b->node->outputs[0]};
    TAP_TRY(tap_qnn_filled(b, "slope", TAP_FLOAT32, &(tap_shape){0}, params->alpha, &op.inputs[1]));
    return tap_qnn_add(b, &op);
}

static const char *refuses_unless_pair(const tap_node *node) {
    return node->input_count == 2 ? NULL : "it does not have exactly two inputs";
}

static const char *refuses_where(const tap_node *node) {
    return tap_dtype_is_float(tap_output(node, 0)->dtype) ? NULL : "it is lowered only for floats";
}

static tap_status lower_hard_sigmoid(tap_qnn_builder *b, const tap_lowering *self) {
    enum { HARD_SIGMOID = 2 };
    const tap_node *node = b->node;
    const tap_activation_params *params = node->params;
    return tap_qnn_add(b, &(tap_qnn_op){self->type,
                                        {node->inputs[0]},
                                        node->outputs[0],
                                        {TAP_QNN_SCALAR("operation", TAP_UINT32, HARD_SIGMOID),
                                         TAP_QNN_SCALAR("alpha", TAP_FLOAT32, params->alpha),
                                         TAP_QNN_SCALAR("beta", TAP_FLOAT32, params->beta)}});
}

static bool keeps_storage_type(const tap_node *node) {
    return tap_qnn_storage_type(tap_input(node, 0)->dtype) ==
           tap_qnn_storage_type(tap_output(node, 0)->dtype);
}

static const char *refuses_cast(const tap_node *node) {
    if (keeps_storage_type(node) || tap_dtype_is_float(tap_output(node, 0)->dtype)) {
        return NULL;
    }
    return "only casts to floats are lowered";
}

static tap_status lower_cast(tap_qnn_builder *b, const tap_lowering *self) {
    const tap_node *node = b->node;
    const char *type = keeps_storage_type(node) ? "Reshape" : self->type;
    return tap_qnn_add(b, &(tap_qnn_op){type, {node->inputs[0]}, node->outputs[0]});
}

#define UNARY .layout = {.inputs = TAP_INPUT(0)}
#define BINARY .layout = {.inputs = TAP_INPUT(0) | TAP_INPUT(1)}

const tap_lowering tap_elementwise_lowerings[] = {
    {&tap_op_add, "ElementWiseAdd", lower_directly, BINARY},
    {&tap_op_sub, "ElementWiseSubtract", lower_directly, BINARY},
    {&tap_op_mul, "ElementWiseMultiply", lower_directly, BINARY},
    {&tap_op_div, "ElementWiseDivide", lower_directly, BINARY},
    {&tap_op_pow, "ElementWisePower", lower_directly, refuses_pow, BINARY},
    {&tap_op_sum, "ElementWiseAdd", lower_directly, refuses_unless_pair, BINARY},
    {&tap_op_max, "ElementWiseMaximum", lower_directly, refuses_unless_pair, BINARY},
    {&tap_op_min, "ElementWiseMinimum", lower_directly, refuses_unless_pair, BINARY},
    {&tap_op_where, "ElementWiseSelect", lower_directly, refuses_where, .takes_any_type = true},
    {&tap_op_abs, "ElementWiseAbs", lower_directly, UNARY},
    {&tap_op_neg, "ElementWiseNeg", lower_directly, UNARY},
    {&tap_op_exp, "ElementWiseExp", lower_exp, UNARY},
    {&tap_op_leaky_relu, "Prelu", lower_leaky_relu, UNARY},
    {&tap_op_sqrt, "ElementWiseSquareRoot", lower_directly, UNARY},
    {&tap_op_relu, "Relu", lower_directly, UNARY},
    {&tap_op_sigmoid, "Sigmoid", lower_directly, UNARY},
    {&tap_op_tanh, "Tanh", lower_directly, UNARY},
    {&tap_op_hard_swish, "HardSwish", lower_directly, UNARY},
    {&tap_op_gelu, "Gelu", lower_directly, refuses_gelu, UNARY},
    {&tap_op_clip, NULL, lower_clip, refuses_clip, UNARY},
    {&tap_op_hard_sigmoid, "ElementWiseNeuron", lower_hard_sigmoid, UNARY},
    {&tap_op_cast, "Cast", lower_cast, refuses_cast, UNARY, .takes_any_type = true},
    {0},
};
