#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { INDICES, DEPTH, VALUES };

typedef struct one_hot_params {
    int64_t axis;
} one_hot_params;

int tap_one_hot_axis(const tap_node *node) {
    const one_hot_params *params = node->params;
    // The output has one more axis than the indices.
    return tap_input_axis(node, params->axis) + (params->axis < 0);
}

static tap_status infer(const tap_node *node) {
    const one_hot_params *params = node->params;
    const tap_shape *indices = &tap_input(node, INDICES)->shape;
    int axis = 0;
    TAP_TRY(tap_rank_check((size_t)indices->rank + 1));
    TAP_TRY(tap_axis_resolve(params->axis, indices->rank + 1, &axis));
    TAP_TRY(tap_require_count(node, DEPTH, 1));
    TAP_TRY(tap_require_count(node, VALUES, 2));
    const int64_t depth = tap_int_at(tap_input(node, DEPTH), 0);
    TAP_REQUIRE(depth >= 0, "'%s' is %lld, but a depth cannot be negative",
                node->inputs[DEPTH]->name, (long long)depth);
    tap_shape shape = {.rank = indices->rank + 1};
    shape.dims[axis] = depth;
    for (int i = 0; i < indices->rank; i++) {
        shape.dims[i < axis ? i : i + 1] = indices->dims[i];
    }
    tap_declare(node, 0, tap_input(node, VALUES)->dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *y = tap_output(node, 0);
    const int axis = tap_one_hot_axis(node);
    const int64_t depth = y->shape.dims[axis];
    const int64_t lowest = tap_input(node, INDICES)->dtype == TAP_UINT64 ? 0 : -depth;
    const tap_lanes lanes = tap_lanes_of(&y->shape, axis, axis + 1);
    const tap_run on = tap_tensor_run(tap_input(node, VALUES), 1);
    const int64_t *indices = tap_tensor_ints(tap_input(node, INDICES), scratch);
    TAP_CHECK_ALLOC(indices);
    tap_fill(y, tap_input(node, VALUES));
    for (size_t lane = 0; lane < lanes.outer * lanes.inner; lane++) {
        const int64_t index = indices[lane];
        if (index >= lowest && index < depth) {
            const size_t position = (size_t)(index < 0 ? index + depth : index);
            tap_copy_run(on, tap_run_advance(tap_lane(y, lanes, lane), position), 1);
        }
    }
    return NULL;
}

const tap_op tap_op_one_hot = {
    .name = "OneHot",
    .inputs = {3, 3},
    .flags = TAP_OP_CHEAP,
    .shape_inputs = TAP_INPUT(DEPTH),
    .fields = (const tap_field[]){TAP_FIELD(one_hot_params, axis), {0}},
    TAP_PARAMS(one_hot_params, .axis = -1),
    .infer = infer,
    .evaluate = evaluate,
};
