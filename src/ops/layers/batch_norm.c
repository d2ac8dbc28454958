// BatchNormalization for inference.

#include <math.h>

#include "ops/layers/normalization.h"

enum { SCALE = 1, BIAS, MEAN, VARIANCE };

bool tap_batch_norm_is_training(const tap_node *node) {
    const tap_batch_norm_params *params = node->params;
    return params->training_mode != 0;
}

void tap_batch_norm_affine(const tap_node *node, size_t channel, double *scale, double *shift) {
    const tap_batch_norm_params *params = node->params;
    const double variance = tap_real_at(tap_input(node, VARIANCE), channel);
    *scale = tap_real_at(tap_input(node, SCALE), channel) / sqrt(variance + params->epsilon);
    *shift = tap_real_at(tap_input(node, BIAS), channel) -
             tap_real_at(tap_input(node, MEAN), channel) * *scale;
}

void tap_batch_norm_affines(const tap_node *node, const tap_tensor *scales,
                            const tap_tensor *shifts) {
    for (size_t channel = 0; channel < tap_tensor_count(scales); channel++) {
        double scale = 0;
        double shift = 0;
        tap_batch_norm_affine(node, channel, &scale, &shift);
        tap_set_real(scales, channel, scale);
        tap_set_real(shifts, channel, shift);
    }
}

static tap_lanes channels_of(const tap_shape *shape) {
    return tap_lanes_of(shape, 1, shape->rank > 1 ? 2 : 1);
}

static tap_status infer(const tap_node *node) {
    if (tap_batch_norm_is_training(node)) {
        return tap_fail(TAP_UNSUPPORTED, "training mode is not supported; export for inference");
    }
    TAP_TRY(tap_require_rank(node, 0, 1, TAP_MAX_RANK));
    for (size_t i = SCALE; i <= VARIANCE; i++) {
        TAP_TRY(tap_require_count(node, i, channels_of(&tap_input(node, 0)->shape).extent));
    }
    return tap_infer_same(node);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_lanes lanes = channels_of(&tap_input(node, 0)->shape);
    double *values = tap_tensor_doubles(tap_input(node, 0), scratch);
    TAP_CHECK_ALLOC(values);
    for (size_t plane = 0; plane < lanes.outer * lanes.extent; plane++) {
        double scale = 0;
        double shift = 0;
        tap_batch_norm_affine(node, plane % lanes.extent, &scale, &shift);
        for (size_t i = plane * lanes.inner; i < (plane + 1) * lanes.inner; i++) {
            values[i] = values[i] * scale + shift;
        }
    }
    tap_set_doubles(tap_output(node, 0), values);
    return NULL;
}

// The importer expands a node whose statistics are not per channel, as `spatial = 0` allowed.
static const tap_field fields[] = {
    TAP_FIELD(tap_batch_norm_params, epsilon),
    TAP_FIELD(tap_batch_norm_params, training_mode),
    TAP_IGNORED_FIELD("momentum"),
    TAP_IGNORED_FIELD("spatial"),
    {0},
};

const tap_op tap_op_batch_norm = {
    .name = "BatchNormalization",
    .inputs = {5, 5},
    .fields = fields,
    TAP_PARAMS(tap_batch_norm_params, .epsilon = 1e-5F),
    .infer = infer,
    .evaluate = evaluate,
};
