// Softmax and LogSoftmax.

#include <math.h>

#include "ops/normalization.h"

tap_lanes tap_norm_lanes(const tap_node *node) {
    const tap_norm_params *params = node->params;
    const tap_shape *shape = &tap_input(node, 0)->shape;
    const int axis = (int)(params->axis < 0 ? params->axis + shape->rank : params->axis);
    return tap_lanes_of(shape, axis, params->to_last_axis ? shape->rank : axis + 1);
}

static tap_status infer(const tap_node *node) {
    const tap_norm_params *params = node->params;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, tap_input(node, 0)->shape.rank, &axis));
    return tap_infer_same(node);
}

static void softmax(double *values, size_t count, bool as_logarithm) {
    double largest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, values[i]);
    }
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        const double power = exp(values[i] - largest);
        values[i] = as_logarithm ? values[i] - largest : power;
        total += power;
    }
    const double log_total = log(total);
    for (size_t i = 0; i < count; i++) {
        values[i] = as_logarithm ? values[i] - log_total : values[i] / total;
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_lanes lanes = tap_norm_lanes(node);
    double *values = TAP_NEW(scratch, double, lanes.extent);
    TAP_CHECK_ALLOC(values);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        tap_load_reals(tap_lane(tap_input(node, 0), lanes, lane), lanes.extent, values);
        softmax(values, lanes.extent, node->op == &tap_op_log_softmax);
        tap_store_reals(tap_lane(tap_output(node, 0), lanes, lane), lanes.extent, values);
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_norm_params, axis),
    TAP_FIELD(tap_norm_params, to_last_axis),
    {0},
};

#define SOFTMAX                                                                                    \
    .inputs = {1, 1}, .fields = fields, TAP_PARAMS(tap_norm_params, .axis = -1), .infer = infer,   \
    .evaluate = evaluate

const tap_op tap_op_softmax = {.name = "Softmax", SOFTMAX};
const tap_op tap_op_log_softmax = {.name = "LogSoftmax", SOFTMAX};
