// Softmax and LogSoftmax.

#include <math.h>

#include "ops/layers/normalization.h"

static void find_axes(const tap_node *node, int *begin, int *end) {
    const tap_norm_params *params = node->params;
    const int rank = tap_input(node, 0)->shape.rank;
    *begin = tap_axis_from_start(params->axis, rank);
    *end = params->to_last_axis ? rank : *begin + 1;
}

tap_lanes tap_norm_lanes(const tap_node *node) {
    int begin = 0;
    int end = 0;
    find_axes(node, &begin, &end);
    return tap_lanes_of(&tap_input(node, 0)->shape, begin, end);
}

unsigned tap_norm_axes(const tap_node *node) {
    int begin = 0;
    int end = 0;
    find_axes(node, &begin, &end);
    return (1U << end) - (1U << begin);
}

tap_status tap_infer_softmax(const tap_node *node) {
    const tap_norm_params *params = node->params;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, tap_input(node, 0)->shape.rank, &axis));
    return tap_infer_same(node);
}

// The largest term of the sum is 1. Left out of it, it cannot swallow the others.
void tap_log_softmax(double *values, size_t count) {
    size_t top = 0;
    for (size_t i = 1; i < count; i++) {
        top = values[i] > values[top] ? i : top;
    }
    const double largest = count ? values[top] : 0;
    double rest = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] -= largest;
        rest += i == top ? expm1(values[i]) : exp(values[i]);
    }
    const double log_total = log1p(rest);
    for (size_t i = 0; i < count; i++) {
        values[i] -= log_total;
    }
}

static void softmax(double *values, size_t count) {
    double largest = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, values[i]);
    }
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = exp(values[i] - largest);
        total += values[i];
    }
    for (size_t i = 0; i < count; i++) {
        values[i] /= total;
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_lanes lanes = tap_norm_lanes(node);
    double *values = TAP_NEW(scratch, double, lanes.extent);
    TAP_CHECK_ALLOC(values);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        tap_load_doubles(tap_lane(tap_input(node, 0), lanes, lane), lanes.extent, values);
        if (node->op == &tap_op_log_softmax) {
            tap_log_softmax(values, lanes.extent);
        } else {
            softmax(values, lanes.extent);
        }
        tap_store_doubles(tap_lane(tap_output(node, 0), lanes, lane), lanes.extent, values);
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_norm_params, axis),
    TAP_FIELD(tap_norm_params, to_last_axis),
    {0},
};

#define SOFTMAX                                                                                    \
    .inputs = {1, 1}, .fields = fields, TAP_PARAMS(tap_norm_params, .axis = -1),                   \
    .infer = tap_infer_softmax, .evaluate = evaluate

const tap_op tap_op_softmax = {.name = "Softmax", SOFTMAX};
const tap_op tap_op_log_softmax = {.name = "LogSoftmax", SOFTMAX};
