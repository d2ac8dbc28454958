// Ops that give the same bytes another shape.

#include "ops/rules.h"

#define VIEW .flags = TAP_OP_CHEAP | TAP_OP_VIEW, .evaluate = tap_evaluate_copy

const tap_op tap_op_identity = {
    .name = "Identity", .inputs = {1, 1}, .infer = tap_infer_same, VIEW};

typedef struct reshape_params {
    int64_t allowzero;
} reshape_params;

static tap_status infer_reshape(const tap_node *node) {
    const reshape_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    tap_shape wanted;
    TAP_TRY(tap_read_list(tap_input(node, 1), &wanted));
    tap_shape shape = wanted;
    int open_axis = -1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 0 && !params->allowzero && axis < x->shape.rank) {
            shape.dims[axis] = x->shape.dims[axis];
        } else if (shape.dims[axis] == -1 && open_axis < 0) {
            open_axis = axis;
            shape.dims[axis] = 1;
        }
    }
    TAP_TRY(tap_shape_check(&shape));
    if (open_axis >= 0 && tap_shape_count(&shape)) {
        shape.dims[open_axis] = (int64_t)(tap_tensor_count(x) / tap_shape_count(&shape));
    }
    TAP_REQUIRE(tap_shape_count(&shape) == tap_tensor_count(x), "cannot reshape %s to %s",
                tap_shape_text(&x->shape).chars, tap_shape_text(&wanted).chars);
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

const tap_op tap_op_reshape = {
    .name = "Reshape",
    .inputs = {2, 2},
    .shape_inputs = TAP_INPUT(1),
    .fields = (const tap_field[]){TAP_FIELD(reshape_params, allowzero), {0}},
    TAP_PARAMS(reshape_params, 0),
    .infer = infer_reshape,
    VIEW,
};

typedef struct flatten_params {
    int64_t axis;
} flatten_params;

static tap_status infer_flatten(const tap_node *node) {
    const flatten_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    int axis = x->shape.rank;
    if (params->axis != axis) {
        TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    }
    const tap_lanes parts = tap_lanes_of(&x->shape, axis, axis);
    tap_declare(node, 0, x->dtype, &(tap_shape){2, {(int64_t)parts.outer, (int64_t)parts.inner}});
    return NULL;
}

const tap_op tap_op_flatten = {
    .name = "Flatten",
    .inputs = {1, 1},
    .fields = (const tap_field[]){TAP_FIELD(flatten_params, axis), {0}},
    TAP_PARAMS(flatten_params, .axis = 1),
    .infer = infer_flatten,
    VIEW,
};

static tap_status infer_squeeze(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    unsigned axes = 0;
    TAP_TRY(tap_read_axes(tap_optional_input(node, 1), x->shape.rank, &axes));
    tap_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        const int64_t size = x->shape.dims[axis];
        if (axes ? !(axes >> axis & 1) : size != 1) {
            shape.dims[shape.rank++] = size;
        } else {
            TAP_REQUIRE(size == 1, "cannot squeeze axis %d of %s", axis,
                        tap_shape_text(&x->shape).chars);
        }
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

const tap_op tap_op_squeeze = {
    .name = "Squeeze",
    .inputs = {1, 2},
    .shape_inputs = TAP_INPUT(1),
    .infer = infer_squeeze,
    VIEW,
};

static tap_status infer_unsqueeze(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    const size_t rank = (size_t)x->shape.rank + tap_tensor_count(tap_input(node, 1));
    TAP_TRY(tap_rank_check(rank));
    tap_shape shape = {.rank = (int)rank};
    unsigned axes = 0;
    TAP_TRY(tap_read_axes(tap_input(node, 1), shape.rank, &axes));
    for (int axis = 0, kept = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = axes >> axis & 1 ? 1 : x->shape.dims[kept++];
    }
    tap_declare(node, 0, x->dtype, &shape);
    return NULL;
}

const tap_op tap_op_unsqueeze = {
    .name = "Unsqueeze",
    .inputs = {2, 2},
    .shape_inputs = TAP_INPUT(1),
    .infer = infer_unsqueeze,
    VIEW,
};
