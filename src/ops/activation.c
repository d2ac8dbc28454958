// Activation functions.

#include <math.h>

#include "ops/unary.h"

// Unlike fmin and fmax, this keeps a NaN.
static double clamp_to_unit(double x) {
    if (x < 0) {
        return 0;
    }
    return x > 1 ? 1 : x;
}

static double relu(double x) {
    return x < 0 ? 0 : x;
}

static int64_t relu_int(int64_t x) {
    return tap_max(x, 0);
}

const tap_op tap_op_relu = {.name = "Relu", TAP_UNARY(.real = relu, .integer = relu_int)};

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

const tap_op tap_op_sigmoid = {.name = "Sigmoid", TAP_UNARY(.real = sigmoid)};

static double hard_swish(double x) {
    return x * clamp_to_unit(x / 6 + 0.5);
}

const tap_op tap_op_hard_swish = {.name = "HardSwish", TAP_UNARY(.real = hard_swish)};

static double hard_sigmoid(double x, const void *params) {
    const tap_activation_params *p = params;
    return clamp_to_unit(p->alpha * x + p->beta);
}

const tap_op tap_op_hard_sigmoid = {
    .name = "HardSigmoid",
    .fields = (const tap_field[]){TAP_FIELD(tap_activation_params, alpha),
                                  TAP_FIELD(tap_activation_params, beta),
                                  {0}},
    TAP_PARAMS(tap_activation_params, .alpha = 0.2F, .beta = 0.5F),
    TAP_UNARY(.with_params = hard_sigmoid),
};

static const tap_field alpha_field[] = {TAP_FIELD(tap_activation_params, alpha), {0}};

static double leaky_relu(double x, const void *params) {
    const tap_activation_params *p = params;
    return x < 0 ? p->alpha * x : x;
}

const tap_op tap_op_leaky_relu = {
    .name = "LeakyRelu",
    .fields = alpha_field,
    TAP_PARAMS(tap_activation_params, .alpha = 0.01F),
    TAP_UNARY(.with_params = leaky_relu),
};

static double gelu(double x, const void *params) {
    const tap_activation_params *p = params;
    if (p->approximate) {
        return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
    }
    return 0.5 * x * erfc(-x * M_SQRT1_2);
}

static const char *const gelu_forms[] = {"none", "tanh", NULL};

const tap_op tap_op_gelu = {
    .name = "Gelu",
    .fields =
        (const tap_field[]){TAP_CHOICE_FIELD(tap_activation_params, approximate, gelu_forms), {0}},
    TAP_PARAMS(tap_activation_params, 0),
    TAP_UNARY(.with_params = gelu),
};
