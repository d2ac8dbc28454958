// RotaryTables: the cosines and sines that RotaryEmbedding takes, for given positions. It is one op
// so that the angles, which FP16 cannot hold, are never a tensor.

#include <math.h>

#include "ops/rules.h"

enum { POSITIONS, FREQUENCIES, DIVISORS };

typedef struct tables_params {
    float scale;
} tables_params;

static tap_status infer(const tap_node *node) {
    const tap_tensor *frequencies = tap_input(node, FREQUENCIES);
    TAP_TRY(tap_require_whole(node, POSITIONS));
    TAP_TRY(tap_require_rank(node, POSITIONS, 0, TAP_MAX_RANK - 1));
    TAP_TRY(tap_require_floats(node, FREQUENCIES));
    TAP_TRY(tap_require_floats(node, DIVISORS));
    TAP_TRY(tap_require_count(node, DIVISORS, tap_tensor_count(frequencies)));
    tap_shape shape = tap_input(node, POSITIONS)->shape;
    shape.dims[shape.rank++] = (int64_t)tap_tensor_count(frequencies);
    tap_declare(node, 0, frequencies->dtype, &shape);
    tap_declare(node, 1, frequencies->dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tables_params *params = node->params;
    const tap_tensor *positions = tap_input(node, POSITIONS);
    const tap_tensor *divisors = tap_optional_input(node, DIVISORS);
    const size_t pairs = tap_tensor_count(tap_input(node, FREQUENCIES));
    double *frequencies = tap_tensor_doubles(tap_input(node, FREQUENCIES), scratch);
    TAP_CHECK_ALLOC(frequencies);
    for (size_t i = 0; divisors && i < pairs; i++) {
        frequencies[i] /= tap_real_at(divisors, i);
    }
    for (size_t token = 0; token < tap_tensor_count(positions); token++) {
        const double position = tap_real_at(positions, token);
        for (size_t i = 0; i < pairs; i++) {
            const double angle = position * frequencies[i];
            tap_set_real(tap_output(node, 0), token * pairs + i, params->scale * cos(angle));
            tap_set_real(tap_output(node, 1), token * pairs + i, params->scale * sin(angle));
        }
    }
    return NULL;
}

static const tap_field fields[] = {
    TAP_FIELD(tables_params, scale),
    {0},
};

const tap_op tap_op_rotary_tables = {
    .name = "RotaryTables",
    .domain = TAP_DOMAIN,
    .inputs = {2, 3},
    .outputs = {2, 2},
    .fields = fields,
    TAP_PARAMS(tables_params, .scale = 1),
    .infer = infer,
    .evaluate = evaluate,
};
