#include "ops/layers/gate.h"

#include <math.h>

#include "os/string.h"

static double affine(double x, const void *params) {
    const tap_activation_params *p = params;
    return p->alpha * x + p->beta;
}

static double scaled_tanh(double x, const void *params) {
    const tap_activation_params *p = params;
    return p->alpha * tanh(p->beta * x);
}

const tap_op tap_gate_affine = {
    .name = "Affine",
    TAP_PARAMS(tap_activation_params, .alpha = 1),
    TAP_UNARY(.with_params = affine),
};

const tap_op tap_gate_scaled_tanh = {
    .name = "ScaledTanh",
    TAP_PARAMS(tap_activation_params, .alpha = 1, .beta = 1),
    TAP_UNARY(.with_params = scaled_tanh),
};

static const struct {
    const tap_op *op;
    int parameter_count;
} kinds[] = {
    {&tap_op_sigmoid},
    {&tap_op_tanh},
    {&tap_op_relu},
    {&tap_op_softsign},
    {&tap_op_softplus},
    {&tap_op_leaky_relu, 1},
    {&tap_op_thresholded_relu, 1},
    {&tap_op_elu, 1},
    {&tap_gate_affine, 2},
    {&tap_gate_scaled_tanh, 2},
    {&tap_op_hard_sigmoid, 2},
};

static float take(tap_floats *list, float absent) {
    if (!list->count) {
        return absent;
    }
    list->count--;
    return *list->at++;
}

tap_status tap_gate_find(const char *name, tap_floats *alphas, tap_floats *betas, tap_gate *gate) {
    for (size_t i = 0; i < TAP_COUNT_OF(kinds); i++) {
        const tap_op *op = kinds[i].op;
        if (tap_equal_ignoring_case(name, op->name)) {
            const tap_activation_params *usual = op->defaults;
            *gate = (tap_gate){op};
            gate->params.alpha = kinds[i].parameter_count > 0 ? take(alphas, usual->alpha) : 0;
            gate->params.beta = kinds[i].parameter_count > 1 ? take(betas, usual->beta) : 0;
            return NULL;
        }
    }
    return tap_fail(TAP_UNSUPPORTED, "activation '%s' is not one that ONNX lists for this op",
                    name);
}

double tap_gate_apply(const tap_gate *gate, double x) {
    return tap_unary_apply(gate->op->detail, x, &gate->params);
}
