// CausalConvWithState: a depthwise convolution over time that carries its history between runs.

#include <math.h>

#include "ops/layers/matmul.h"
#include "ops/layers/window.h"
#include "ops/rules.h"

enum { X, WEIGHTS, BIAS, PAST };

static tap_status infer(const tap_node *node) {
    const tap_causal_conv_params *params = node->params;
    TAP_TRY(tap_require_rank(node, X, 3, 3));
    TAP_TRY(tap_require_rank(node, WEIGHTS, 3, 3));
    const tap_tensor *x = tap_input(node, X);
    const int64_t channels = x->shape.dims[1];
    const int64_t taps = tap_max(tap_input(node, WEIGHTS)->shape.dims[2], 1);
    TAP_TRY(tap_require_dims(node, WEIGHTS, (tap_shape){3, {channels, 1, taps}}));
    TAP_TRY(tap_require_count(node, BIAS, (size_t)channels));
    TAP_REQUIRE(params->dilation > 0 && taps - 1 <= TAP_MAX_ELEMENTS / params->dilation,
                "'dilation' cannot be %lld", (long long)params->dilation);
    const tap_shape state = {3, {x->shape.dims[0], channels, (taps - 1) * params->dilation}};
    TAP_TRY(tap_require_dims(node, PAST, state));
    tap_declare(node, 1, x->dtype, &state);
    return tap_infer_same(node);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_causal_conv_params *params = node->params;
    const tap_tensor *x = tap_input(node, X);
    const size_t channels = (size_t)x->shape.dims[1];
    const size_t length = (size_t)x->shape.dims[2];
    const size_t taps = (size_t)tap_input(node, WEIGHTS)->shape.dims[2];
    const size_t history = (taps - 1) * (size_t)params->dilation;
    const double *weights = tap_tensor_doubles(tap_input(node, WEIGHTS), scratch);
    const double *bias = tap_doubles_or_zeros(node, BIAS, channels, scratch);
    double *samples = TAP_NEW(scratch, double, history + length);
    double *y = TAP_NEW(scratch, double, length);
    TAP_CHECK_ALLOC(weights && bias && samples && y);
    for (size_t line = 0; line < tap_shape_span(&x->shape, 0, 2); line++) {
        if (tap_optional_input(node, PAST)) {
            tap_load_doubles(tap_tensor_run(tap_input(node, PAST), line * history), history,
                             samples);
        }
        tap_load_doubles(tap_tensor_run(x, line * length), length, samples + history);
        const size_t channel = line % channels;
        for (size_t t = 0; t < length; t++) {
            y[t] = bias[channel];
        }
        for (size_t k = 0; k < taps; k++) {
            tap_add_scaled(y, weights[channel * taps + k], samples + k * (size_t)params->dilation,
                           length);
        }
        for (size_t t = 0; t < length && params->activation; t++) {
            y[t] /= 1 + exp(-y[t]);
        }
        tap_store_doubles(tap_tensor_run(tap_output(node, 0), line * length), length, y);
        if (node->output_count > 1) {
            tap_store_doubles(tap_tensor_run(tap_output(node, 1), line * history), history,
                              samples + length);
        }
    }
    return NULL;
}

static const char *const activation_names[] = {"none", "silu", "swish", NULL};

static const tap_field fields[] = {
    TAP_FIELD(tap_causal_conv_params, dilation),
    TAP_CHOICE_FIELD(tap_causal_conv_params, activation, activation_names),
    {0},
};

const tap_op tap_op_causal_conv = {
    .name = "CausalConvWithState",
    .inputs = {2, 4},
    .outputs = {1, 2},
    .fields = fields,
    TAP_PARAMS(tap_causal_conv_params, .dilation = 1),
    .infer = infer,
    .evaluate = evaluate,
};
