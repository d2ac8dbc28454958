#include "ops/elementwise/binary.h"

tap_status tap_infer_binary(const tap_node *node) {
    const tap_binary_math *math = node->op->detail;
    const tap_tensor *first = tap_input(node, 0);
    TAP_REQUIRE(math->real || !tap_dtype_is_float(first->dtype), "'%s' must not be %s",
                node->inputs[0]->name, tap_dtype_name(first->dtype));
    tap_shape shape = first->shape;
    for (size_t i = 1; i < node->input_count; i++) {
        if (!math->mixes_types) {
            TAP_TRY(tap_require_same_type(node, i, 0));
        }
        TAP_TRY(tap_shape_broadcast(&shape, &tap_input(node, i)->shape));
    }
    tap_declare(node, 0, math->gives_bool ? TAP_BOOL : first->dtype, &shape);
    return NULL;
}

static void apply_to_chunk(const tap_binary_math *math, tap_run a, tap_run b, tap_run y,
                           size_t count) {
    if (tap_dtype_is_float(a.dtype) || tap_dtype_is_float(b.dtype)) {
        double left[TAP_CHUNK];
        double right[TAP_CHUNK];
        tap_load_doubles(a, count, left);
        tap_load_doubles(b, count, right);
        for (size_t i = 0; i < count; i++) {
            left[i] = math->real(left[i], right[i]);
        }
        tap_store_doubles(y, count, left);
        return;
    }
    const tap_integer_function function = tap_binary_integer(math, a.dtype);
    int64_t left[TAP_CHUNK];
    int64_t right[TAP_CHUNK];
    tap_load_ints(a, count, left);
    tap_load_ints(b, count, right);
    for (size_t i = 0; i < count; i++) {
        left[i] = function(left[i], right[i]);
    }
    tap_store_ints(y, count, left);
}

void tap_apply_binary(const tap_binary_math *math, const tap_tensor *a, const tap_tensor *b,
                      const tap_tensor *y) {
    const tap_view views[] = {tap_tensor_broadcast(a, &y->shape),
                              tap_tensor_broadcast(b, &y->shape), tap_tensor_view(y)};
    tap_walk walk;
    tap_walk_init(&walk, &y->shape, views, 3);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&walk, row, runs);
        for (size_t done = 0; done < walk.length; done += TAP_CHUNK) {
            apply_to_chunk(math, tap_run_advance(runs[0], done), tap_run_advance(runs[1], done),
                           tap_run_advance(runs[2], done),
                           tap_min_size(TAP_CHUNK, walk.length - done));
        }
    }
}

tap_status tap_evaluate_binary(const tap_node *node, tap_arena *scratch) {
    if (node->input_count == 1) {
        return tap_evaluate_copy(node, scratch);
    }
    const tap_tensor *y = tap_output(node, 0);
    for (size_t i = 1; i < node->input_count; i++) {
        tap_apply_binary(node->op->detail, i == 1 ? tap_input(node, 0) : y, tap_input(node, i), y);
    }
    return NULL;
}
