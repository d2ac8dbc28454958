#include "ops/elementwise/binary.h"

static tap_status infer(const tap_node *node) {
    for (size_t bound = 1; bound <= 2; bound++) {
        TAP_TRY(tap_require_count(node, bound, 1));
    }
    return tap_infer_same(node);
}

// Max and then Min, so that the upper bound wins where the two cross.
static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_op *const limiters[] = {&tap_op_max, &tap_op_min};
    const tap_tensor *y = tap_output(node, 0);
    for (size_t i = 0; i < 2; i++) {
        if (tap_optional_input(node, 1 + i)) {
            tap_tensor bound = *tap_input(node, 1 + i);
            bound.shape.rank = 0;
            const bool is_first = i == 0 || !tap_optional_input(node, 1);
            tap_apply_binary(limiters[i]->detail, is_first ? tap_input(node, 0) : y, &bound, y);
        }
    }
    const bool is_unbounded = !tap_optional_input(node, 1) && !tap_optional_input(node, 2);
    return is_unbounded ? tap_evaluate_copy(node, scratch) : NULL;
}

const tap_op tap_op_clip = {
    .name = "Clip",
    .inputs = {1, 3},
    .flags = TAP_OP_CHEAP,
    .infer = infer,
    .evaluate = evaluate,
};
