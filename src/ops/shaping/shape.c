// Shape and Size.

#include "ops/rules.h"

typedef struct shape_params {
    int64_t start;
    int64_t end;
} shape_params;

static int64_t bound(int64_t axis, int rank) {
    return tap_clamp(axis < 0 ? axis + rank : axis, 0, rank);
}

static tap_status infer_shape(const tap_node *node) {
    const shape_params *params = node->params;
    const int rank = tap_input(node, 0)->shape.rank;
    const int64_t count = tap_max(bound(params->end, rank) - bound(params->start, rank), 0);
    tap_declare(node, 0, TAP_INT64, &(tap_shape){1, {count}});
    return NULL;
}

static tap_status evaluate_shape(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const shape_params *params = node->params;
    const tap_shape *shape = &tap_input(node, 0)->shape;
    tap_set_ints(tap_output(node, 0), shape->dims + bound(params->start, shape->rank));
    return NULL;
}

const tap_op tap_op_shape = {
    .name = "Shape",
    .inputs = {1, 1},
    .flags = TAP_OP_READS_SHAPE,
    .fields =
        (const tap_field[]){TAP_FIELD(shape_params, start), TAP_FIELD(shape_params, end), {0}},
    TAP_PARAMS(shape_params, .end = TAP_MAX_RANK),
    .infer = infer_shape,
    .evaluate = evaluate_shape,
};

static tap_status infer_size(const tap_node *node) {
    tap_declare(node, 0, TAP_INT64, &(tap_shape){0});
    return NULL;
}

static tap_status evaluate_size(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    tap_set_int(tap_output(node, 0), 0, (int64_t)tap_tensor_count(tap_input(node, 0)));
    return NULL;
}

const tap_op tap_op_size = {
    .name = "Size",
    .inputs = {1, 1},
    .flags = TAP_OP_READS_SHAPE,
    .infer = infer_size,
    .evaluate = evaluate_size,
};
