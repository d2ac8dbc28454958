#include "ops/rules.h"
#include "ops/shaping/movement.h"

enum { REPEATS = 1 };

static tap_status infer(const tap_node *node) {
    tap_shape shape = tap_input(node, 0)->shape;
    TAP_TRY(tap_require_count(node, REPEATS, (size_t)shape.rank));
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t repeats = tap_int_at(tap_input(node, REPEATS), (size_t)axis);
        TAP_REQUIRE(repeats >= 0 &&
                        !__builtin_mul_overflow(shape.dims[axis], repeats, &shape.dims[axis]),
                    "'%s' holds %lld, which is out of range for a number of repeats",
                    node->inputs[REPEATS]->name, (long long)repeats);
    }
    tap_declare(node, 0, tap_input(node, 0)->dtype, &shape);
    return NULL;
}

// Doubling what is already filled keeps the copies few and long, however small the input.
static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    const tap_view corner = tap_tensor_view(y);
    tap_shape filled = tap_input(node, 0)->shape;
    tap_copy_view(&filled, tap_tensor_view(tap_input(node, 0)), corner);
    for (int axis = filled.rank - 1; axis >= 0; axis--) {
        while (filled.dims[axis] < y->shape.dims[axis]) {
            tap_shape part = filled;
            part.dims[axis] = tap_min(filled.dims[axis], y->shape.dims[axis] - filled.dims[axis]);
            tap_copy_view(&part, corner, tap_view_advance(corner, axis, filled.dims[axis]));
            filled.dims[axis] += part.dims[axis];
        }
    }
    return NULL;
}

const tap_op tap_op_tile = {
    .name = "Tile",
    .inputs = {2, 2},
    .flags = TAP_OP_CHEAP,
    .shape_inputs = TAP_INPUT(REPEATS),
    .infer = infer,
    .evaluate = evaluate,
};
