#include "ops/rules.h"

static tap_status infer(const tap_node *node) {
    const tap_tensor *x = tap_input(node, 0);
    int64_t found = 0;
    for (size_t i = 0, count = tap_tensor_count(x); i < count; i++) {
        found += tap_real_at(x, i) != 0;
    }
    tap_declare(node, 0, TAP_INT64, &(tap_shape){2, {x->shape.rank, found}});
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *x = tap_input(node, 0);
    tap_run column = tap_tensor_run(tap_output(node, 0), 0);
    column.stride = tap_output(node, 0)->shape.dims[1];
    int64_t index[TAP_MAX_RANK] = {0};
    size_t i = 0;
    do {
        if (tap_real_at(x, i++) != 0) {
            tap_store_ints(column, (size_t)x->shape.rank, index);
            column.offset++;
        }
    } while (tap_index_next(&x->shape, index));
    return NULL;
}

const tap_op tap_op_non_zero = {
    .name = "NonZero",
    .inputs = {1, 1},
    .flags = TAP_OP_DYNAMIC,
    .infer = infer,
    .evaluate = evaluate,
};
