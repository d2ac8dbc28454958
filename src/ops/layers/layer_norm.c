// LayerNormalization, a little wider than ONNX's so that it can stand for the spelled-out form
// whatever the shapes: the scale is optional, and scale and bias broadcast as in Mul and Add.
// The RMS normalisations are the same without the mean and the bias.

#include <math.h>

#include "ops/elementwise/binary.h"
#include "ops/layers/normalization.h"

bool tap_is_norm_row(const tap_node *node, size_t input) {
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *row = tap_optional_input(node, input);
    if (!row) {
        return true;
    }
    const size_t extent = tap_norm_lanes(node).extent;
    if (row->dtype != x->dtype || row->shape.rank > x->shape.rank ||
        tap_tensor_count(row) != extent) {
        return false;
    }
    // With the count equal, it is enough that the last axes match until they hold it all.
    size_t matched = 1;
    for (int back = 1; back <= row->shape.rank && matched < extent; back++) {
        const int64_t size = row->shape.dims[row->shape.rank - back];
        if (size != x->shape.dims[x->shape.rank - back]) {
            return false;
        }
        matched *= (size_t)size;
    }
    return true;
}

static bool is_centred(const tap_node *node) {
    return node->op == &tap_op_layer_norm;
}

static tap_status infer(const tap_node *node) {
    const tap_norm_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    tap_shape shape = x->shape;
    for (size_t i = 1; i < node->input_count; i++) {
        if (node->inputs[i]) {
            TAP_TRY(tap_shape_broadcast(&shape, &tap_input(node, i)->shape));
        }
    }
    const tap_tensor *scale = tap_optional_input(node, 1);
    tap_declare(node, 0, scale && !is_centred(node) ? scale->dtype : x->dtype, &shape);
    shape = x->shape;
    for (; axis < shape.rank; axis++) {
        shape.dims[axis] = 1;
    }
    tap_declare(node, 1, TAP_FLOAT32, &shape);
    tap_declare(node, 2, TAP_FLOAT32, &shape);
    return NULL;
}

tap_moments tap_standardise(double *values, size_t count, size_t stride, bool centres,
                            double epsilon) {
    double mean = 0;
    if (centres) {
        for (size_t i = 0; i < count; i++) {
            mean += values[i * stride];
        }
        mean /= (double)count;
    }
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        values[i * stride] -= mean;
        squares += values[i * stride] * values[i * stride];
    }
    const double inverse = 1 / sqrt(squares / (double)count + epsilon);
    for (size_t i = 0; i < count; i++) {
        values[i * stride] *= inverse;
    }
    return (tap_moments){mean, inverse};
}

static void normalise_lane(const tap_node *node, double *values, tap_lanes lanes, size_t lane) {
    const tap_norm_params *params = node->params;
    double *first = values + tap_lane(tap_input(node, 0), lanes, lane).offset;
    const tap_moments moments =
        tap_standardise(first, lanes.extent, lanes.inner, is_centred(node), params->epsilon);
    for (size_t output = 1; output < node->output_count; output++) {
        const bool is_mean = output == 1 && is_centred(node);
        tap_set_real(tap_output(node, output), lane,
                     is_mean ? moments.mean : moments.inverse_deviation);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *y = tap_output(node, 0);
    const tap_lanes lanes = tap_norm_lanes(node);
    tap_tensor unit = tap_tensor_plain(TAP_FLOAT64, &tap_input(node, 0)->shape);
    unit.data = tap_tensor_doubles(tap_input(node, 0), scratch);
    TAP_CHECK_ALLOC(unit.data);
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        normalise_lane(node, unit.data, lanes, lane);
    }
    tap_tensor wide = tap_tensor_plain(TAP_FLOAT64, &y->shape);
    wide.data = tap_broadcast_doubles(&unit, &y->shape, scratch);
    TAP_CHECK_ALLOC(wide.data);
    for (size_t i = 1; i < node->input_count; i++) {
        if (node->inputs[i]) {
            const tap_op *op = i == 1 ? &tap_op_mul : &tap_op_add;
            tap_apply_binary(op->detail, &wide, tap_input(node, i), &wide);
        }
    }
    tap_set_doubles(y, wide.data);
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tap_norm_params, axis),
    TAP_FIELD(tap_norm_params, epsilon),
    TAP_IGNORED_FIELD("stash_type"),
    {0},
};

#define LAYER_NORM                                                                                 \
    .fields = fields,                                                                              \
    TAP_PARAMS(tap_norm_params, .axis = -1, .to_last_axis = 1, .epsilon = 1e-5F), .infer = infer,  \
    .evaluate = evaluate

const tap_op tap_op_layer_norm = {
    .name = "LayerNormalization",
    .inputs = {1, 3},
    .outputs = {1, 3},
    LAYER_NORM,
};
const tap_op tap_op_rms_norm = {
    .name = "RMSNormalization",
    .inputs = {1, 2},
    LAYER_NORM,
};
// Not in the standard, but ONNX Runtime's exporters put it in ONNX's own domain.
const tap_op tap_op_simplified_layer_norm = {
    .name = "SimplifiedLayerNormalization",
    .inputs = {2, 2},
    .outputs = {1, 2},
    LAYER_NORM,
};
