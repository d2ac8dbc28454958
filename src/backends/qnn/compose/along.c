#include "backends/qnn/compose/along.h"

#include <math.h>
#include <string.h>

#include "backends/qnn/recipes.h"
#include "base/half.h"

tap_term *tap_as_lanes(tap_term *x, int axis) {
    return tap_viewed(x, tap_shape_around(&x->shape, axis));
}

// `right` is NULL for an op of one input.
static tap_term *applied(tap_qnn_op recipe, tap_term *left, tap_term *right, tap_shape shape) {
    tap_term op = {left->builder, left->dtype, shape, .type = recipe.type, .inputs = {left, right}};
    memcpy(op.params, recipe.params, sizeof op.params);
    return tap_term_keep(&op);
}

static tap_shape resized(const tap_term *x, int axis, int64_t size) {
    tap_shape shape = x->shape;
    shape.dims[axis] = size;
    return shape;
}

tap_term *tap_swapped(tap_term *x, int first, int second) {
    int order[TAP_QNN_SAFE_RANK] = {0, 1, 2, 3};
    order[first] = second;
    order[second] = first;
    tap_shape shape = resized(x, first, x->shape.dims[second]);
    shape.dims[second] = x->shape.dims[first];
    return applied(tap_qnn_transposition(order, shape.rank), x, NULL, shape);
}

tap_term *tap_as_rows(tap_term *x, tap_lanes lanes) {
    if (lanes.inner > 1) {
        return tap_swapped(tap_viewed(x, tap_shape_of_lanes(lanes)), 1, 2);
    }
    const int rank = x->shape.rank;
    if (rank >= 2 && rank <= TAP_QNN_SAFE_RANK && (size_t)x->shape.dims[rank - 1] == lanes.extent) {
        return x;
    }
    return tap_viewed(x, (tap_shape){2, {(int64_t)lanes.outer, (int64_t)lanes.extent}});
}

tap_term *tap_from_rows(tap_term *rows, tap_lanes lanes, tap_shape shape) {
    return tap_viewed(lanes.inner > 1 ? tap_swapped(rows, 1, 2) : rows, shape);
}

static tap_term *reduced_at_once(const char *type, tap_term *x, unsigned axes) {
    tap_term op = {x->builder, x->dtype, x->shape, .type = type, .inputs = {x}};
    tap_qnn_param list = {"axes", TAP_UINT32, {.rank = 1}};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axes >> axis & 1 && x->shape.dims[axis] > 1) {
            list.values[list.shape.dims[0]++] = axis;
            op.shape.dims[axis] = 1;
        }
    }
    op.params[0] = list;
    op.params[1] = TAP_QNN_SCALAR("keep_dims", TAP_BOOL, true);
    return list.shape.dims[0] ? tap_term_keep(&op) : x;
}

tap_term *tap_reduced(const char *type, tap_term *x, unsigned axes) {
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
        tap_term *lanes = tap_viewed(x, tap_shape_of_lanes(tap_lanes_of(&x->shape, begin, end)));
        x = tap_viewed(reduced_at_once(type, lanes, 1U << 1), shape);
        begin = end;
    }
    return x;
}

tap_term *tap_running_sum(tap_term *x, int axis) {
    tap_term *lanes = tap_as_lanes(x, axis);
    const tap_term op = {x->builder,
                         x->dtype,
                         lanes->shape,
                         .type = "CumulativeSum",
                         .inputs = {lanes},
                         .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, 1),
                                    TAP_QNN_SCALAR("exclusive", TAP_BOOL, false),
                                    TAP_QNN_SCALAR("reverse", TAP_BOOL, false)}};
    return tap_viewed(tap_term_keep(&op), x->shape);
}

double tap_terms_over(const tap_term *x, unsigned axes) {
    double count = 1;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        count *= axes >> axis & 1 ? (double)x->shape.dims[axis] : 1;
    }
    return count;
}

tap_term *tap_unit_of(tap_term *x, unsigned axes) {
    return tap_clamped(tap_reduced("ReduceMax", tap_magnitude(x), axes), 0x1p-14, 0x1p13);
}

tap_term *tap_length(tap_term *x, unsigned axes) {
    tap_term *unit = tap_unit_of(x, axes);
    tap_term *scaled = tap_over(x, unit);
    tap_term *squares = tap_times(scaled, scaled);
    tap_term *root = tap_root(tap_reduced("ReduceSum", squares, axes));
    // The unit stops short of FP16's range, so a square may reach 64.
    const double count = tap_terms_over(x, axes);
    if (64 * count > TAP_LARGEST_HALF) {
        tap_term *typical = tap_root(tap_reduced("ReduceMean", squares, axes));
        root = tap_chosen(tap_below(root, 128), root, tap_scaled(typical, sqrt(count)));
    }
    return tap_times(unit, root);
}

unsigned tap_last_axis(const tap_term *x) {
    return 1U << (x->shape.rank - 1);
}

tap_term *tap_along_rows(const char *type, tap_term *rows) {
    return tap_term_keep(
        &(tap_term){rows->builder, rows->dtype, rows->shape, .type = type, .inputs = {rows},
                    .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, rows->shape.rank - 1)}});
}

// Without the clamp, HTP would drop the subtraction as needless.
tap_term *tap_softmax(tap_term *rows) {
    enum { LOWEST_NEEDED = -24 };
    if (tap_is_avoided(rows, TAP_CENTRE_SOFTMAX)) {
        tap_term *peaks = tap_reduced("ReduceMax", rows, tap_last_axis(rows));
        rows = tap_clamped(tap_minus(rows, peaks), LOWEST_NEEDED, 1);
    }
    return tap_along_rows("Softmax", rows);
}

tap_term *tap_normalised_rows(const char *type, tap_term *rows, tap_term *scale, tap_term *bias,
                              double epsilon) {
    const tap_shape shape = rows->shape;
    if (tap_is_avoided(rows, TAP_FLATTEN_RMS_NORM)) {
        const int64_t count = (int64_t)tap_shape_span(&shape, 0, shape.rank - 1);
        rows = tap_viewed(rows, (tap_shape){2, {count, shape.dims[shape.rank - 1]}});
    }
    const int last = rows->shape.rank - 1;
    const tap_shape row = {1, {rows->shape.dims[last]}};
    tap_term op = {rows->builder, rows->dtype, rows->shape, .type = type, .inputs = {rows}};
    op.inputs[1] = scale ? tap_viewed(scale, row) : tap_repeated(rows, row, 1);
    op.inputs[2] = bias ? tap_viewed(bias, row) : tap_repeated(rows, row, 0);
    op.params[0] = TAP_QNN_SCALAR("epsilon", TAP_FLOAT32, epsilon);
    op.params[1] = (tap_qnn_param){"axes", TAP_UINT32, {1, {1}}, {last}};
    return tap_viewed(tap_term_keep(&op), shape);
}

tap_term *tap_matrix_product(tap_term *a, tap_term *b, bool transposes) {
    const tap_shape right = tap_shape_pad(&b->shape, 2);
    const int64_t columns = right.dims[right.rank - (transposes ? 2 : 1)];
    return applied(tap_qnn_matmul(false, transposes), a, b, resized(a, a->shape.rank - 1, columns));
}

tap_term *tap_joined(tap_term *a, tap_term *b, int axis) {
    const int64_t size = a->shape.dims[axis] + b->shape.dims[axis];
    return applied(tap_qnn_concat(axis), a, b, resized(a, axis, size));
}

tap_term *tap_part(tap_term *x, int axis, int64_t first, int64_t count) {
    if (count == x->shape.dims[axis]) {
        return x;
    }
    return applied(tap_qnn_slice(&x->shape, axis, first, 1, count), x, NULL,
                   resized(x, axis, count));
}

tap_term *tap_gathered(tap_term *x, tap_term *indices, int axis) {
    return applied(tap_qnn_gather(axis), x, indices, resized(x, axis, indices->shape.dims[0]));
}

tap_status tap_counting(tap_qnn_builder *builder, tap_dtype dtype, int64_t count, tap_term **term) {
    tap_value *value = NULL;
    TAP_TRY(tap_qnn_filled(builder, "counting", dtype, &(tap_shape){1, {count}}, 0, &value));
    for (int64_t i = 0; i < count; i++) {
        tap_set_int(&value->tensor, (size_t)i, i);
    }
    *term = tap_term_of(builder, value);
    return NULL;
}
