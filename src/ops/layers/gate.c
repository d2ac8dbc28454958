#include "ops/layers/gate.h"

#include <math.h>
#include <strings.h>

enum {
    SIGMOID,
    TANH,
    RELU,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU,
    THRESHOLDED_RELU,
    ELU,
    AFFINE,
    SCALED_TANH,
    HARD_SIGMOID
};

static const struct {
    const char *name;
    int parameter_count;
    float alpha;
    float beta;
} kinds[] = {
    [SIGMOID] = {"Sigmoid"},
    [TANH] = {"Tanh"},
    [RELU] = {"Relu"},
    [SOFTSIGN] = {"Softsign"},
    [SOFTPLUS] = {"Softplus"},
    [LEAKY_RELU] = {"LeakyRelu", 1, 0.01F},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 1},
    [ELU] = {"Elu", 1, 1},
    [AFFINE] = {"Affine", 2, 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 2, 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 2, 0.2F, 0.5F},
};

static float take(tap_floats *list, float absent) {
    if (!list->count) {
        return absent;
    }
    list->count--;
    return *list->at++;
}

tap_status tap_gate_find(const char *name, tap_floats *alphas, tap_floats *betas, tap_gate *gate) {
    for (size_t kind = 0; kind < TAP_COUNT_OF(kinds); kind++) {
        if (strcasecmp(name, kinds[kind].name) == 0) {
            gate->kind = (int)kind;
            gate->alpha = kinds[kind].parameter_count > 0 ? take(alphas, kinds[kind].alpha) : 0;
            gate->beta = kinds[kind].parameter_count > 1 ? take(betas, kinds[kind].beta) : 0;
            return NULL;
        }
    }
    return tap_fail(TAP_UNSUPPORTED, "activation '%s' is not one that ONNX lists for this op",
                    name);
}

double tap_gate_apply(const tap_gate *gate, double x) {
    switch (gate->kind) {
    case SIGMOID:
        return 1 / (1 + exp(-x));
    case TANH:
        return tanh(x);
    case RELU:
        return x < 0 ? 0 : x;
    case SOFTSIGN:
        return x / (1 + fabs(x));
    case SOFTPLUS:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    case LEAKY_RELU:
        return x < 0 ? gate->alpha * x : x;
    case THRESHOLDED_RELU:
        return x > gate->alpha ? x : 0;
    case ELU:
        return x < 0 ? gate->alpha * expm1(x) : x;
    case AFFINE:
        return gate->alpha * x + gate->beta;
    case SCALED_TANH:
        return gate->alpha * tanh(gate->beta * x);
    default:
        return fmin(fmax(gate->alpha * x + gate->beta, 0), 1);
    }
}
