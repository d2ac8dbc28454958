#include "backends/qnn/builder/along.h"

#include <math.h>

#include "base/half.h"

tap_expr *tap_as_lanes(tap_expr *x, int axis) {
    return tap_viewed(x, tap_shape_around(&x->shape, axis));
}

tap_expr *tap_as_rows(tap_expr *x, tap_lanes lanes) {
    if (lanes.inner > 1) {
        return tap_swapped(tap_viewed(x, tap_shape_of_lanes(lanes)), 1, 2);
    }
    const int rank = x->shape.rank;
    if (rank >= 2 && rank <= TAP_QNN_SAFE_RANK && (size_t)x->shape.dims[rank - 1] == lanes.extent) {
        return x;
    }
    return tap_viewed(x, (tap_shape){2, {(int64_t)lanes.outer, (int64_t)lanes.extent}});
}

tap_expr *tap_from_rows(tap_expr *rows, tap_lanes lanes, tap_shape shape) {
    return tap_viewed(lanes.inner > 1 ? tap_swapped(rows, 1, 2) : rows, shape);
}

static tap_expr *reduced_at_once(const char *type, tap_expr *x, unsigned axes) {
    tap_expr op = {x->builder, x->dtype, x->shape, .type = type, .inputs = {x}};
    tap_qnn_param list = {"axes", TAP_UINT32, {.rank = 1}};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axes >> axis & 1 && x->shape.dims[axis] > 1) {
            list.values[list.shape.dims[0]++] = axis;
            op.shape.dims[axis] = 1;
        }
    }
    op.params[0] = list;
    op.params[1] = TAP_QNN_SCALAR("keep_dims", TAP_BOOL, true);
    return list.shape.dims[0] ? tap_expr_keep(&op) : x;
}

tap_expr *tap_reduced(const char *type, tap_expr *x, unsigned axes) {
    if (x->shape.rank <= TAP_QNN_SAFE_RANK) {
        return reduced_at_once(type, x, axes);
    }
    // Each run of neighbouring axes is reduced as one.
    for (int begin = 0; begin < x->shape.rank; begin++) {
        tap_shape shape = x->shape;
        int end = begin;
        for (; end < shape.rank && axes >> end & 1; end++) {
            shape.dims[end] = 1;
        }
        tap_expr *lanes = tap_viewed(x, tap_shape_of_lanes(tap_lanes_of(&x->shape, begin, end)));
        x = tap_viewed(reduced_at_once(type, lanes, 1U << 1), shape);
        begin = end;
    }
    return x;
}

tap_expr *tap_running_sum(tap_expr *x, int axis) {
    tap_expr *lanes = tap_as_lanes(x, axis);
    if (lanes->shape.dims[2] > 1 && tap_is_avoided(x, TAP_SUM_ALONG_ROWS)) {
        return tap_with_axis_back(tap_running_sum(tap_with_axis_last(x, axis), 2), x->shape, axis);
    }
    const tap_expr op = {x->builder,
                         x->dtype,
                         lanes->shape,
                         .type = "CumulativeSum",
                         .inputs = {lanes},
                         .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, 1),
                                    TAP_QNN_SCALAR("exclusive", TAP_BOOL, false),
                                    TAP_QNN_SCALAR("reverse", TAP_BOOL, false)}};
    return tap_viewed(tap_expr_keep(&op), x->shape);
}

double tap_count_over(const tap_expr *x, unsigned axes) {
    double count = 1;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        count *= axes >> axis & 1 ? (double)x->shape.dims[axis] : 1;
    }
    return count;
}

tap_expr *tap_unit_of(tap_expr *x, unsigned axes) {
    return tap_clamped(tap_reduced("ReduceMax", tap_magnitude(x), axes), 0x1p-14, 0x1p13);
}

tap_expr *tap_length(tap_expr *x, unsigned axes) {
    tap_expr *unit = tap_unit_of(x, axes);
    tap_expr *scaled = tap_over(x, unit);
    tap_expr *squares = tap_times(scaled, scaled);
    tap_expr *root = tap_root(tap_reduced("ReduceSum", squares, axes));
    // The values are scaled so that their squares are at most 64, well inside FP16's range.
    const double count = tap_count_over(x, axes);
    if (64 * count > TAP_LARGEST_HALF) {
        tap_expr *typical = tap_root(tap_reduced("ReduceMean", squares, axes));
        root = tap_chosen(tap_below(root, 128), root, tap_scaled(typical, sqrt(count)));
    }
    return tap_times(unit, root);
}

unsigned tap_last_axis(const tap_expr *x) {
    return 1U << (x->shape.rank - 1);
}

tap_expr *tap_along_rows(const char *type, tap_expr *rows) {
    return tap_expr_keep(
        &(tap_expr){rows->builder, rows->dtype, rows->shape, .type = type, .inputs = {rows},
                    .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, rows->shape.rank - 1)}});
}

// Without the clamp, HTP would drop the subtraction as needless.
tap_expr *tap_softmax(tap_expr *rows) {
    enum { LOWEST_NEEDED = -24 };
    if (tap_is_avoided(rows, TAP_CENTRE_SOFTMAX)) {
        tap_expr *peaks = tap_reduced("ReduceMax", rows, tap_last_axis(rows));
        rows = tap_clamped(tap_minus(rows, peaks), LOWEST_NEEDED, 1);
    }
    return tap_along_rows("Softmax", rows);
}

tap_expr *tap_normalised_rows(const char *type, tap_expr *rows, tap_expr *scale, tap_expr *bias,
                              double epsilon) {
    const tap_shape shape = rows->shape;
    if (tap_is_avoided(rows, TAP_SPELL_OUT_NORM_OF_ONE)) {
        tap_expr *centred = tap_minus(rows, rows);
        return bias ? tap_plus(centred, tap_viewed(bias, (tap_shape){1, {1}})) : centred;
    }
    if (tap_is_avoided(rows, TAP_FLATTEN_RMS_NORM)) {
        const int64_t count = (int64_t)tap_shape_span(&shape, 0, shape.rank - 1);
        rows = tap_viewed(rows, (tap_shape){2, {count, shape.dims[shape.rank - 1]}});
    }
    const int last = rows->shape.rank - 1;
    const tap_shape row = {1, {rows->shape.dims[last]}};
    tap_expr op = {rows->builder, rows->dtype, rows->shape, .type = type, .inputs = {rows}};
    op.inputs[1] = scale ? tap_viewed(scale, row) : tap_repeated(rows, row, 1);
    op.inputs[2] = bias ? tap_viewed(bias, row) : tap_repeated(rows, row, 0);
    op.params[0] = TAP_QNN_SCALAR("epsilon", TAP_FLOAT32, epsilon);
    op.params[1] = (tap_qnn_param){"axes", TAP_UINT32, {1, {1}}, {last}};
    return tap_viewed(tap_expr_keep(&op), shape);
}

tap_expr *tap_any_matrix_product(tap_expr *a, bool transposes_a, tap_expr *b, bool transposes_b,
                                 tap_shape shape) {
    return tap_expr_keep(
        &(tap_expr){a->builder, a->dtype, shape, .type = "MatMul", .inputs = {a, b},
                    .params = {TAP_QNN_SCALAR("transpose_in0", TAP_BOOL, transposes_a),
                               TAP_QNN_SCALAR("transpose_in1", TAP_BOOL, transposes_b)}});
}

tap_expr *tap_matrix_product(tap_expr *a, tap_expr *b, bool transposes) {
    const tap_shape right = tap_shape_pad(&b->shape, 2);
    tap_shape shape = a->shape;
    shape.dims[shape.rank - 1] = right.dims[right.rank - (transposes ? 2 : 1)];
    return tap_any_matrix_product(a, false, b, transposes, shape);
}

tap_expr *tap_counting(tap_qnn_builder *builder, int64_t count) {
    int32_t *numbers = TAP_NEW(&builder->node_scratch, int32_t, (size_t)count);
    for (int32_t i = 0; numbers && i < count; i++) {
        numbers[i] = i;
    }
    return tap_table(builder, "counting", (tap_shape){1, {count}},
                     (tap_view){TAP_INT32, numbers, 0, {1}});
}

tap_expr *tap_counting_along(tap_qnn_builder *builder, int64_t count, int axis, int rank) {
    tap_shape shape = tap_shape_pad(&(tap_shape){0}, rank);
    shape.dims[axis] = count;
    return tap_viewed(tap_counting(builder, count), shape);
}
