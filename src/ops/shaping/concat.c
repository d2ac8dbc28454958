// Concat and Split.

#include "ops/rules.h"
#include "ops/shaping/movement.h"
#include "ops/shaping/strided_copy.h"

typedef struct joint_params {
    int64_t axis;
} joint_params;

int tap_joint_axis(const tap_node *node) {
    const joint_params *params = node->params;
    return tap_input_axis(node, params->axis);
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    tap_strided_copies parts;
    TAP_TRY(tap_list_strided_copies(node, scratch, &parts));
    for (size_t i = 0; i < parts.count; i++) {
        tap_strided_copy_run(&parts.at[i]);
    }
    return NULL;
}

static tap_status infer_concat(const tap_node *node) {
    const joint_params *params = node->params;
    const tap_tensor *first = tap_input(node, 0);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, first->shape.rank, &axis));
    tap_shape shape = first->shape;
    for (size_t i = 1; i < node->input_count; i++) {
        TAP_TRY(tap_require_same_type(node, i, 0));
        const tap_shape *part = &tap_input(node, i)->shape;
        tap_shape across = *part;
        across.dims[axis] = shape.dims[axis];
        TAP_REQUIRE(tap_shape_equal(&across, &shape), "cannot join %s and %s along axis %d",
                    tap_shape_text(&first->shape).chars, tap_shape_text(part).chars, axis);
        shape.dims[axis] += part->dims[axis];
    }
    tap_declare(node, 0, first->dtype, &shape);
    return NULL;
}

const tap_op tap_op_concat = {
    .name = "Concat",
    .inputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_CHEAP,
    .fields = (const tap_field[]){TAP_REQUIRED_FIELD(joint_params, axis), {0}},
    TAP_PARAMS(joint_params, 0),
    .infer = infer_concat,
    .evaluate = evaluate,
};

static tap_status infer_split(const tap_node *node) {
    const joint_params *params = node->params;
    const tap_tensor *x = tap_input(node, 0);
    const tap_tensor *sizes = tap_optional_input(node, 1);
    int axis = 0;
    TAP_TRY(tap_axis_resolve(params->axis, x->shape.rank, &axis));
    TAP_TRY(tap_require_count(node, 1, node->output_count));
    int64_t left = x->shape.dims[axis];
    const int64_t even = (int64_t)tap_divide_up((size_t)left, node->output_count);
    for (size_t i = 0; i < node->output_count; i++) {
        tap_shape shape = x->shape;
        shape.dims[axis] = sizes ? tap_int_at(sizes, i) : tap_min(even, left);
        const bool is_last = i + 1 == node->output_count;
        TAP_REQUIRE(shape.dims[axis] >= (is_last ? left : 0) && shape.dims[axis] <= left,
                    "the sizes do not add up to axis %d of %s", axis,
                    tap_shape_text(&x->shape).chars);
        left -= shape.dims[axis];
        tap_declare(node, i, x->dtype, &shape);
    }
    return NULL;
}

const tap_op tap_op_split = {
    .name = "Split",
    .inputs = {1, 2},
    .outputs = {1, TAP_ANY_NUMBER},
    .flags = TAP_OP_SHRINKS,
    .shape_inputs = TAP_INPUT(1),
    .fields =
        (const tap_field[]){TAP_FIELD(joint_params, axis), TAP_IGNORED_FIELD("num_outputs"), {0}},
    TAP_PARAMS(joint_params, 0),
    .infer = infer_split,
    .evaluate = evaluate,
};
