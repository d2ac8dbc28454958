// Activation functions.

#include "backends/qnn/builder/exponential.h"
#include "backends/qnn/builder/sigmoids.h"
#include "backends/qnn/lower/pointwise.h"
#include "ops/layers/gate.h"

// The operations of ElementWiseNeuron.
enum { HARD_SIGMOID = 2, SOFTPLUS = 7 };

static const tap_activation_params *params_of(const tap_expr *x) {
    return x->builder->node->params;
}

static tap_expr *leaky_relu(tap_expr *x, const tap_activation_params *p) {
    return tap_binary("Prelu", x, tap_number(x, p->alpha));
}

static tap_expr *prelu(tap_expr *x) {
    return tap_binary("Prelu", x, tap_operand(x->builder, 1));
}

static tap_expr *hard_sigmoid(tap_expr *x, const tap_activation_params *p) {
    return tap_pointwise(
        (tap_expr){.type = "ElementWiseNeuron",
                   .dtype = x->dtype,
                   .inputs = {x},
                   .params = {TAP_QNN_SCALAR("operation", TAP_UINT32, HARD_SIGMOID),
                              TAP_QNN_SCALAR("alpha", TAP_FLOAT32, p->alpha),
                              TAP_QNN_SCALAR("beta", TAP_FLOAT32, p->beta)}});
}

static tap_expr *hard_swish(tap_expr *x) {
    if (tap_is_avoided(x, TAP_SPELL_OUT_HARD_SWISH)) {
        tap_expr *gate = hard_sigmoid(x, &(tap_activation_params){.alpha = 1.0F / 6, .beta = 0.5F});
        const tap_dtype codes = x->encoding.dtype;
        return tap_times(
            x,
            tap_encoded(gate, &(tap_storage){codes, .scale = 1 / (float)tap_dtype_highest(codes)}));
    }
    if (!tap_is_avoided(x, TAP_REFINE_FUNCTION)) {
        return tap_unary("HardSwish", x);
    }
    return tap_times(x, tap_scaled(tap_shifted(tap_clamped(x, -3, 3), 3), 1.0 / 6));
}

static tap_expr *elu(tap_expr *x, const tap_activation_params *p) {
    const double alpha = p->alpha;
    if (tap_is_avoided(x, TAP_REFINE_FUNCTION)) {
        return tap_chosen(tap_below(x, 0), tap_scaled(tap_expm1(x), alpha), x);
    }
    return tap_pointwise((tap_expr){.type = "Elu",
                                    .dtype = x->dtype,
                                    .inputs = {x},
                                    .params = {TAP_QNN_SCALAR("alpha", TAP_FLOAT32, alpha)}});
}

static tap_expr *selu(tap_expr *x) {
    return tap_scaled(elu(x, params_of(x)), params_of(x)->gamma);
}

static tap_expr *celu(tap_expr *x) {
    const double alpha = params_of(x)->alpha;
    return tap_chosen(tap_below(x, 0), tap_scaled(tap_expm1(tap_scaled(x, 1 / alpha)), alpha), x);
}

static tap_expr *softplus(tap_expr *x) {
    if (tap_is_avoided(x, TAP_SPELL_OUT_SOFTPLUS)) {
        return tap_plus(tap_unary("Relu", x), tap_log1p(tap_exp(tap_scaled(tap_magnitude(x), -1))));
    }
    return tap_pointwise((tap_expr){.type = "ElementWiseNeuron",
                                    .dtype = x->dtype,
                                    .inputs = {x},
                                    .params = {TAP_QNN_SCALAR("operation", TAP_UINT32, SOFTPLUS)}});
}

// With e = exp(x), tanh(softplus(x)) is n / (n + 2) for n = e * (e + 2). It rounds to 1 from 4.5.
static tap_expr *mish(tap_expr *x) {
    if (!tap_is_avoided(x, TAP_SPELL_OUT_SOFTPLUS)) {
        return tap_times(x, tap_unary("Tanh", softplus(x)));
    }
    tap_expr *e = tap_unary("ElementWiseExp", tap_clamped(x, -20, 4.5));
    tap_expr *n = tap_times(e, tap_shifted(e, 2));
    return tap_times(x, tap_over(n, tap_shifted(n, 2)));
}

// From here on the result rounds to 1, and HTP cannot divide by much more.
static tap_expr *softsign(tap_expr *x) {
    tap_expr *near = tap_clamped(x, -8192, 8192);
    return tap_over(near, tap_shifted(tap_magnitude(near), 1));
}

static tap_expr *swish(tap_expr *x) {
    return tap_times(x, tap_sigmoid(tap_scaled(x, params_of(x)->alpha)));
}

static tap_expr *thresholded_relu(tap_expr *x, const tap_activation_params *p) {
    return tap_chosen(tap_above(x, p->alpha), x, tap_number(x, 0));
}

static tap_expr *shrink(tap_expr *x) {
    const tap_activation_params *p = params_of(x);
    tap_expr *rest = tap_chosen(tap_above(x, p->lambd), tap_shifted(x, -p->bias), tap_number(x, 0));
    return tap_chosen(tap_below(x, -p->lambd), tap_shifted(x, p->bias), rest);
}

static tap_expr *biased_gelu(tap_expr *x) {
    tap_expr *bias = tap_operand(x->builder, 1);
    return tap_gelu(bias ? tap_plus(x, bias) : x);
}

static tap_expr *geglu(tap_expr *x) {
    return tap_times(tap_gelu(x), tap_operand(x->builder, 1));
}

static tap_expr *swiglu(tap_expr *x) {
    return tap_times(swish(x), tap_operand(x->builder, 1));
}

tap_expr *tap_activated(const tap_op *op, const tap_activation_params *p, tap_expr *x) {
    if (op == &tap_op_sigmoid || op == &tap_op_tanh) {
        return op == &tap_op_tanh ? tap_tanh(x) : tap_sigmoid(x);
    }
    if (op == &tap_op_softsign || op == &tap_op_softplus) {
        return op == &tap_op_softsign ? softsign(x) : softplus(x);
    }
    if (op == &tap_gate_affine || op == &tap_gate_scaled_tanh) {
        return op == &tap_gate_affine ? tap_shifted(tap_scaled(x, p->alpha), p->beta)
                                      : tap_scaled(tap_tanh(tap_scaled(x, p->beta)), p->alpha);
    }
    return op == &tap_op_leaky_relu         ? leaky_relu(x, p)
           : op == &tap_op_thresholded_relu ? thresholded_relu(x, p)
           : op == &tap_op_elu              ? elu(x, p)
           : op == &tap_op_hard_sigmoid     ? hard_sigmoid(x, p)
                                            : tap_unary("Relu", x);
}

static tap_status lower_activation(tap_qnn_builder *b, const tap_lowering *self) {
    return tap_emit_output(tap_activated(self->op, b->node->params, tap_operand(b, 0)), 0);
}

TAP_LOWER_AS(prelu)
TAP_LOWER_AS(selu)
TAP_LOWER_AS(celu)
TAP_LOWER_AS(mish)
TAP_LOWER_AS(swish)
TAP_LOWER_AS(shrink)
TAP_LOWER_AS(hard_swish)
TAP_LOWER_AS(tap_gelu)
TAP_LOWER_AS(biased_gelu)
TAP_LOWER_AS(geglu)
TAP_LOWER_AS(swiglu)

const tap_lowering tap_activation_lowerings[] = {
    {&tap_op_relu, "Relu", tap_lower_unary, TAP_POINTWISE},
    {&tap_op_sigmoid, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_hard_swish, NULL, lower_hard_swish, TAP_POINTWISE},
    {&tap_op_leaky_relu, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_prelu, NULL, lower_prelu, TAP_POINTWISE},
    {&tap_op_hard_sigmoid, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_elu, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_selu, NULL, lower_selu, TAP_POINTWISE},
    {&tap_op_celu, NULL, lower_celu, TAP_POINTWISE},
    {&tap_op_softplus, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_mish, NULL, lower_mish, TAP_POINTWISE},
    {&tap_op_softsign, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_swish, NULL, lower_swish, TAP_POINTWISE},
    {&tap_op_quick_gelu, NULL, lower_swish, TAP_POINTWISE},
    {&tap_op_thresholded_relu, NULL, lower_activation, TAP_POINTWISE},
    {&tap_op_shrink, NULL, lower_shrink, TAP_POINTWISE},
    {&tap_op_gelu, NULL, lower_tap_gelu, TAP_POINTWISE},
    {&tap_op_bias_gelu, NULL, lower_biased_gelu, TAP_POINTWISE},
    {&tap_op_fast_gelu, NULL, lower_biased_gelu, TAP_POINTWISE},
    {&tap_op_geglu, NULL, lower_geglu, TAP_POINTWISE},
    {&tap_op_swiglu, NULL, lower_swiglu, TAP_POINTWISE},
    {0},
};
