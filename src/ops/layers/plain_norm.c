// The normalisations that have no weights: LpNormalization, MeanVarianceNormalization and LRN.

#include <math.h>

#include "ops/layers/matmul.h"
#include "ops/layers/normalization.h"

static tap_status infer_lp(const tap_node *node) {
    const tap_lp_norm_params *params = node->params;
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, tap_input(node, 0)->shape.rank, &axis));
    TAP_REQUIRE(params->p == 1 || params->p == 2, "attribute 'p' must be 1 or 2");
    return tap_infer_same(node);
}

// Dividing by the largest magnitude first keeps the sum from overflowing or vanishing.
static void normalise_lp(double *values, size_t count, int64_t p) {
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = fmax(largest, fabs(values[i]));
    }
    const double unit = largest > 0 && isfinite(largest) ? largest : 1;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] /= unit;
        total += p == 1 ? fabs(values[i]) : values[i] * values[i];
    }
    const double norm = p == 1 ? total : sqrt(total);
    for (size_t i = 0; i < count && norm != 0; i++) {
        values[i] /= norm;
    }
}

static tap_status evaluate_lp(const tap_node *node, tap_arena *scratch) {
    const tap_lp_norm_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    const tap_lanes lanes = tap_lanes_of(&x->shape, axis, axis + 1);
    double *values = TAP_NEW(scratch, double, lanes.extent);
    TAP_CHECK_ALLOC(values);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        tap_load_doubles(tap_lane(x, lanes, lane), lanes.extent, values);
        normalise_lp(values, lanes.extent, params->p);
        tap_store_doubles(tap_lane(tap_output(node, 0), lanes, lane), lanes.extent, values);
    }
    return NULL;
}

const tap_op tap_op_lp_norm = {
    .name = "LpNormalization",
    .inputs = {1, 1},
    .fields = (const tap_field[]){TAP_FIELD(tap_lp_norm_params, axis),
                                  TAP_FIELD(tap_lp_norm_params, p),
                                  {0}},
    TAP_PARAMS(tap_lp_norm_params, .axis = -1, .p = 2),
    .infer = infer_lp,
    .evaluate = evaluate_lp,
};

tap_status tap_variance_axes(const tap_node *node, unsigned *axes) {
    const tap_variance_params *params = node->params;
    *axes = params->axes.count ? 0 : ~0U;
    for (size_t i = 0; i < params->axes.count; i++) {
        int axis = 0;
        TAP_TRY(tap_axis_resolve(params->axes.at[i], tap_input(node, 0)->shape.rank, &axis));
        *axes |= 1U << axis;
    }
    return NULL;
}

static tap_status infer_variance(const tap_node *node) {
    unsigned axes = 0;
    TAP_TRY(tap_variance_axes(node, &axes));
    return tap_infer_same(node);
}

// Gives `axes` the next strides of a dense view, from `stride` up. Returns the stride after them.
static int64_t lay_out(tap_view *view, const tap_shape *shape, unsigned axes, int64_t stride) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (axes >> axis & 1) {
            view->strides[axis] = stride;
            stride *= shape->dims[axis];
        }
    }
    return stride;
}

// Unlike the other normalisations, this one adds epsilon outside the root.
static void normalise_variance(double *values, size_t count, double epsilon) {
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        total += values[i];
    }
    for (size_t i = 0; i < count; i++) {
        values[i] -= total / (double)count;
    }
    const double deviation = sqrt(tap_dot(values, values, count) / (double)count);
    for (size_t i = 0; i < count; i++) {
        values[i] /= deviation + epsilon;
    }
}

static tap_status evaluate_variance(const tap_node *node, tap_arena *scratch) {
    const tap_variance_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    unsigned axes = 0;
    TAP_TRY(tap_variance_axes(node, &axes));
    double *values = TAP_NEW(scratch, double, tap_tensor_count(x));
    TAP_CHECK_ALLOC(values);
    tap_view rows = {.dtype = TAP_FLOAT64, .data = values};
    const int64_t length = lay_out(&rows, &x->shape, axes, 1);
    const int64_t count = lay_out(&rows, &x->shape, ~axes, length);
    tap_copy_view(&x->shape, tap_tensor_view(x), rows);
    for (int64_t first = 0; first < count; first += length) {
        normalise_variance(values + first, (size_t)length, params->epsilon);
    }
    tap_copy_view(&x->shape, rows, tap_tensor_view(tap_output(node, 0)));
    return NULL;
}

static const int64_t all_but_channels[] = {0, 2, 3};

const tap_op tap_op_mean_variance_norm = {
    .name = "MeanVarianceNormalization",
    .inputs = {1, 1},
    .fields = (const tap_field[]){TAP_FIELD(tap_variance_params, axes),
                                  TAP_FIELD(tap_variance_params, epsilon),
                                  {0}},
    TAP_PARAMS(tap_variance_params, .axes = {all_but_channels, 3}, .epsilon = 1e-9F),
    .infer = infer_variance,
    .evaluate = evaluate_variance,
};

static tap_status infer_lrn(const tap_node *node) {
    const tap_lrn_params *params = node->params;
    TAP_TRY(tap_require_rank(node, 0, 2, TAP_MAX_RANK));
    TAP_REQUIRE(params->size > 0, "attribute 'size' must be positive");
    return tap_infer_same(node);
}

static tap_status evaluate_lrn(const tap_node *node, tap_arena *scratch) {
    const tap_lrn_params *params = node->params;
    const tap_lanes lanes = tap_lanes_of(&tap_input(node, 0)->shape, 1, 2);
    const size_t size = (size_t)params->size;
    double *x = TAP_NEW(scratch, double, lanes.extent);
    double *y = TAP_NEW(scratch, double, lanes.extent);
    TAP_CHECK_ALLOC(x && y);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        tap_load_doubles(tap_lane(tap_input(node, 0), lanes, lane), lanes.extent, x);
        for (size_t c = 0; c < lanes.extent; c++) {
            const size_t begin = c - tap_min_size(c, (size - 1) / 2);
            const size_t end = tap_min_size(c + size / 2 + 1, lanes.extent);
            const double mean_square = tap_dot(x + begin, x + begin, end - begin) / (double)size;
            y[c] = x[c] / pow(params->bias + params->alpha * mean_square, params->beta);
        }
        tap_store_doubles(tap_lane(tap_output(node, 0), lanes, lane), lanes.extent, y);
    }
    return NULL;
}

static const tap_field lrn_fields[] = {
    TAP_FIELD(tap_lrn_params, alpha),
    TAP_FIELD(tap_lrn_params, beta),
    TAP_FIELD(tap_lrn_params, bias),
    TAP_REQUIRED_FIELD(tap_lrn_params, size),
    {0},
};

const tap_op tap_op_lrn = {
    .name = "LRN",
    .inputs = {1, 1},
    .fields = lrn_fields,
    TAP_PARAMS(tap_lrn_params, .alpha = 1e-4F, .beta = 0.75F, .bias = 1),
    .infer = infer_lrn,
    .evaluate = evaluate_lrn,
};
