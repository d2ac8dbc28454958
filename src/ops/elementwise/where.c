#include "ops/rules.h"

static tap_status infer(const tap_node *node) {
    TAP_TRY(tap_require_same_type(node, 2, 1));
    tap_shape shape = tap_input(node, 0)->shape;
    TAP_TRY(tap_shape_broadcast(&shape, &tap_input(node, 1)->shape));
    TAP_TRY(tap_shape_broadcast(&shape, &tap_input(node, 2)->shape));
    tap_declare(node, 0, tap_input(node, 1)->dtype, &shape);
    return NULL;
}

// Copies each span of equal conditions at once, since masks come in long stretches.
static void select_chunk(const tap_run runs[4], size_t offset, size_t count) {
    int64_t conditions[TAP_CHUNK];
    tap_load_ints(tap_run_advance(runs[0], offset), count, conditions);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && conditions[end] == conditions[start]) {
            end++;
        }
        tap_copy_run(tap_run_advance(runs[conditions[start] ? 1 : 2], offset + start),
                     tap_run_advance(runs[3], offset + start), end - start);
    }
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    tap_view views[4] = {[3] = tap_tensor_view(y)};
    for (size_t i = 0; i < 3; i++) {
        views[i] = tap_tensor_broadcast(tap_input(node, i), &y->shape);
    }
    tap_walk walk;
    tap_walk_init(&walk, &y->shape, views, 4);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&walk, row, runs);
        for (size_t done = 0; done < walk.length; done += TAP_CHUNK) {
            select_chunk(runs, done, tap_min_size(TAP_CHUNK, walk.length - done));
        }
    }
    return NULL;
}

const tap_op tap_op_where = {
    .name = "Where",
    .inputs = {3, 3},
    .flags = TAP_OP_CHEAP,
    .infer = infer,
    .evaluate = evaluate,
};
