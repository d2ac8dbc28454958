// Activation functions.

#include <math.h>

#include "base/numbers.h"
#include "ops/elementwise/unary.h"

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

// log(1 + exp(x)), arranged so that exp cannot overflow.
static double softplus(double x) {
    return relu(x) + log1p(exp(-fabs(x)));
}

const tap_op tap_op_softplus = {.name = "Softplus", TAP_UNARY(.real = softplus)};

static double mish(double x) {
    return x * tanh(softplus(x));
}

const tap_op tap_op_mish = {.name = "Mish", TAP_UNARY(.real = mish)};

static double softsign(double x) {
    return x / (1 + fabs(x));
}

const tap_op tap_op_softsign = {.name = "Softsign", TAP_UNARY(.real = softsign)};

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

static double thresholded_relu(double x, const void *params) {
    const tap_activation_params *p = params;
    return x > p->alpha ? x : 0;
}

static double elu(double x, const void *params) {
    const tap_activation_params *p = params;
    return x < 0 ? p->alpha * expm1(x) : x;
}

static double celu(double x, const void *params) {
    const tap_activation_params *p = params;
    return x < 0 ? p->alpha * expm1(x / p->alpha) : x;
}

static double swish(double x, const void *params) {
    const tap_activation_params *p = params;
    return x * sigmoid(p->alpha * x);
}

#define WITH_ALPHA(function, usual)                                                                \
    .fields = alpha_field, TAP_PARAMS(tap_activation_params, .alpha = (usual)),                    \
    TAP_UNARY(.with_params = (function))

const tap_op tap_op_celu = {.name = "Celu", WITH_ALPHA(celu, 1)};
const tap_op tap_op_elu = {.name = "Elu", WITH_ALPHA(elu, 1)};
const tap_op tap_op_leaky_relu = {.name = "LeakyRelu", WITH_ALPHA(leaky_relu, 0.01F)};
const tap_op tap_op_swish = {.name = "Swish", WITH_ALPHA(swish, 1)};
const tap_op tap_op_thresholded_relu = {.name = "ThresholdedRelu", WITH_ALPHA(thresholded_relu, 1)};
const tap_op tap_op_quick_gelu = {
    .name = "QuickGelu",
    .domain = "com.microsoft",
    WITH_ALPHA(swish, 1.702F),
};

static double selu(double x, const void *params) {
    const tap_activation_params *p = params;
    return p->gamma * (x < 0 ? p->alpha * expm1(x) : x);
}

const tap_op tap_op_selu = {
    .name = "Selu",
    .fields = (const tap_field[]){TAP_FIELD(tap_activation_params, alpha),
                                  TAP_FIELD(tap_activation_params, gamma),
                                  {0}},
    TAP_PARAMS(tap_activation_params, .alpha = 1.67326319F, .gamma = 1.05070102F),
    TAP_UNARY(.with_params = selu),
};

static double shrink(double x, const void *params) {
    const tap_activation_params *p = params;
    if (x < -p->lambd) {
        return x + p->bias;
    }
    return x > p->lambd ? x - p->bias : 0;
}

const tap_op tap_op_shrink = {
    .name = "Shrink",
    .fields = (const tap_field[]){TAP_FIELD(tap_activation_params, bias),
                                  TAP_FIELD(tap_activation_params, lambd),
                                  {0}},
    TAP_PARAMS(tap_activation_params, .lambd = 0.5F),
    TAP_UNARY(.with_params = shrink),
};

static double gelu(double x, const void *params) {
    const tap_activation_params *p = params;
    if (p->approximate) {
        return 0.5 * x * (1 + tanh(sqrt(2 / TAP_PI) * (x + 0.044715 * x * x * x)));
    }
    return 0.5 * x * erfc(-x * TAP_SQRT1_2);
}

static const char *const gelu_forms[] = {"none", "tanh", NULL};

const tap_field tap_gelu_fields[] = {
    TAP_CHOICE_FIELD(tap_activation_params, approximate, gelu_forms),
    {0},
};

const tap_op tap_op_gelu = {
    .name = "Gelu",
    .fields = tap_gelu_fields,
    TAP_PARAMS(tap_activation_params, 0),
    TAP_UNARY(.with_params = gelu),
};
