#include "backends/qnn/builder/moves.h"

#include "ops/shaping/movement.h"

tap_axis_form tap_axis_form_of(const tap_shape *shape, int axis) {
    if (shape->rank <= TAP_QNN_SAFE_RANK) {
        return (tap_axis_form){*shape, axis};
    }
    return (tap_axis_form){tap_shape_around(shape, axis), 1};
}

static tap_shape resized(tap_shape shape, int axis, int64_t size) {
    shape.dims[axis] = size;
    return shape;
}

tap_expr *tap_movable(tap_expr *x, tap_shape shape) {
    x = tap_viewed(x, shape);
    return x->dtype != TAP_BOOL ? x
                                : tap_expr_keep(&(tap_expr){x->builder, TAP_INT32, shape,
                                                            .type = "Cast", .inputs = {x}});
}

tap_expr *tap_applied_along(tap_expr op, tap_expr *x, int axis, int64_t size) {
    const tap_axis_form form = tap_axis_form_of(&x->shape, axis);
    size_t gap = 0;
    while (op.inputs[gap]) {
        gap++;
    }
    op.inputs[gap] = tap_movable(x, form.shape);
    op.builder = x->builder;
    op.dtype = op.inputs[gap]->dtype;
    op.shape = resized(form.shape, form.axis, size);
    return tap_viewed(tap_expr_keep(&op), resized(x->shape, axis, size));
}

static tap_expr *moved_along(tap_expr op, tap_expr *x, int axis, int64_t size) {
    op.encoding = x->encoding;
    return tap_applied_along(op, x, axis, size);
}

typedef struct permutation {
    tap_shape shape; // before it
    int order[TAP_MAX_RANK];
} permutation;

static tap_shape permuted(const permutation *p) {
    tap_shape shape = p->shape;
    for (int i = 0; i < shape.rank; i++) {
        shape.dims[i] = p->shape.dims[p->order[i]];
    }
    return shape;
}

// Removes the axis that goes to place `at`.
static void remove_axis(permutation *p, int at) {
    const int removed = p->order[at];
    p->shape.rank--;
    for (int i = 0; i < p->shape.rank; i++) {
        const int axis = p->order[i + (i >= at)];
        p->order[i] = axis - (axis > removed);
        p->shape.dims[i] = p->shape.dims[i + (i >= removed)];
    }
}

// Drops axes of size 1, and merges neighbours that stay together.
static permutation simplified(permutation p) {
    for (int i = p.shape.rank - 1; i >= 0; i--) {
        if (p.shape.dims[p.order[i]] == 1) {
            remove_axis(&p, i);
        }
    }
    for (int i = p.shape.rank - 1; i > 0; i--) {
        if (p.order[i] == p.order[i - 1] + 1) {
            p.shape.dims[p.order[i - 1]] *= p.shape.dims[p.order[i]];
            remove_axis(&p, i);
        }
    }
    return p;
}

static tap_expr *one_transpose(tap_expr *x, const permutation *p) {
    x = tap_movable(x, p->shape);
    tap_expr op = {x->builder,
                   x->dtype,
                   permuted(p),
                   .type = "Transpose",
                   .inputs = {x},
                   .params = {{"perm", TAP_UINT32, {1, {p->shape.rank}}}},
                   .encoding = x->encoding};
    for (int axis = 0; axis < p->shape.rank; axis++) {
        op.params[0].values[axis] = p->order[axis];
    }
    return tap_expr_keep(&op);
}

// Moves the axis that is to be last into its place, which leaves a permutation of fewer axes.
static tap_expr *place_last_axis(tap_expr *x, permutation *p, int64_t *placed) {
    const tap_shape around = tap_shape_around(&p->shape, p->order[p->shape.rank - 1]);
    const permutation swap = {{4, {around.dims[0], around.dims[1], around.dims[2], *placed}},
                              {0, 2, 1, 3}};
    *placed *= around.dims[1];
    remove_axis(p, p->shape.rank - 1);
    *p = simplified(*p);
    return around.dims[2] > 1 ? one_transpose(x, &swap) : x;
}

tap_expr *tap_transposed(tap_expr *x, const int *order) {
    if (x->builder->is_out_of_memory) {
        return x;
    }
    permutation given = {x->shape};
    for (int i = 0; i < given.shape.rank; i++) {
        given.order[i] = order[i];
    }
    permutation p = simplified(given);
    if (p.shape.rank > (tap_dtype_is_float(x->dtype) ? TAP_QNN_MAX_RANK : TAP_QNN_SAFE_RANK)) {
        for (int64_t placed = 1; p.shape.rank > 1;) {
            x = place_last_axis(x, &p, &placed);
        }
    } else if (p.shape.rank > 1) {
        x = one_transpose(x, given.shape.rank <= TAP_QNN_SAFE_RANK ? &given : &p);
    }
    return tap_viewed(x, permuted(&given));
}

tap_expr *tap_swapped(tap_expr *x, int first, int second) {
    int order[TAP_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    order[first] = second;
    order[second] = first;
    return tap_transposed(x, order);
}

tap_expr *tap_with_axis_last(tap_expr *x, int axis) {
    return tap_swapped(tap_viewed(x, tap_shape_around(&x->shape, axis)), 1, 2);
}

tap_expr *tap_with_axis_back(tap_expr *lanes, tap_shape whole, int axis) {
    return tap_viewed(tap_swapped(lanes, 1, 2), resized(whole, axis, lanes->shape.dims[2]));
}

tap_expr *tap_strided(tap_expr *x, int axis, int64_t start, int64_t step, int64_t count) {
    step = count > 1 ? step : 1;
    if (step == 1 && count == x->shape.dims[axis]) {
        return x;
    }
    const tap_axis_form form = tap_axis_form_of(&x->shape, axis);
    const int64_t end = start + (count - 1) * step + (step > 0 ? 1 : -1);
    tap_expr op = {.type = "StridedSlice",
                   .params = {{"ranges", TAP_INT32, {2, {form.shape.rank, 3}}}}};
    double *range = op.params[0].values;
    for (int i = 0; i < form.shape.rank; i++) {
        const bool is_cut = i == form.axis;
        *range++ = (double)(is_cut ? start : 0);
        *range++ = (double)(is_cut ? end : form.shape.dims[i]);
        *range++ = (double)(is_cut ? step : 1);
    }
    return moved_along(op, x, axis, count);
}

tap_expr *tap_sliced(tap_expr *x, int axis, int64_t start, int64_t count) {
    return tap_strided(x, axis, start, 1, count);
}

// The type in which HTP holds the elements while it moves them.
static tap_dtype held_type(const tap_expr *x) {
    if (tap_is_fixed_point(x)) {
        return x->encoding.dtype;
    }
    return x->dtype == TAP_BOOL ? TAP_INT32 : tap_qnn_storage_type(x->dtype);
}

static tap_expr *one_gather(tap_expr *x, tap_expr *indices, int axis) {
    const int64_t count = (int64_t)tap_shape_count(&indices->shape);
    tap_expr op = {
        .type = "Gather",
        .inputs = {NULL, tap_viewed(indices, (tap_shape){1, {count}})},
        .params = {TAP_QNN_SCALAR("axis", TAP_INT32, tap_axis_form_of(&x->shape, axis).axis)}};
    // FP16 keeps every 8-bit code.
    const bool is_single = tap_shape_span(&x->shape, axis + 1, x->shape.rank) == 1;
    op.needs_floats = is_single && count > UINT8_MAX && held_type(x) == TAP_UINT8 &&
                      tap_is_avoided(x, TAP_GATHER_SINGLY);
    return moved_along(op, x, axis, count);
}

tap_expr *tap_gathered(tap_expr *x, tap_expr *indices, int axis) {
    enum { SAFE_RUN_BYTES = 64 }; // that one index takes
    const size_t run = tap_shape_span(&x->shape, axis + 1, x->shape.rank);
    if (run == 1 || held_type(x) == TAP_FLOAT16 ||
        tap_dtype_bytes(held_type(x), run) >= SAFE_RUN_BYTES ||
        !tap_is_avoided(x, TAP_GATHER_SINGLY)) {
        return one_gather(x, indices, axis);
    }
    return tap_with_axis_back(one_gather(tap_with_axis_last(x, axis), indices, 2), x->shape, axis);
}

tap_expr *tap_taken(tap_expr *x, int axis, const int64_t *positions, int64_t count) {
    const tap_view list = {TAP_INT64, (void *)positions, 0, {1}};
    return tap_gathered(x, tap_table(x->builder, "positions", (tap_shape){1, {count}}, list), axis);
}

tap_expr *tap_taken_evenly(tap_expr *x, int axis, int64_t start, int64_t step, int64_t count) {
    int64_t *positions = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)count);
    for (int64_t i = 0; positions && i < count; i++) {
        positions[i] = start + i * step;
    }
    return tap_taken(x, axis, positions, count);
}

// A Gather that changes nothing keeps HTP from merging the reshape with a product before it.
tap_expr *tap_before_reshape(tap_expr *x) {
    if (!tap_is_avoided(x, TAP_SEPARATE_RESHAPE)) {
        return x;
    }
    int axis = x->shape.rank - 1;
    while (axis > 0 && x->shape.dims[axis] == 1) {
        axis--;
    }
    const int64_t length = x->shape.dims[axis];
    const tap_shape rows = {2, {(int64_t)tap_shape_span(&x->shape, 0, axis), length}};
    return tap_viewed(tap_taken_evenly(tap_viewed(x, rows), 1, 0, 1, length), x->shape);
}

tap_expr *tap_concatenated(tap_exprs parts, int axis) {
    tap_qnn_builder *b = parts.items[0]->builder;
    tap_expr **inputs = TAP_NEW(&b->node_scratch, tap_expr *, parts.count);
    if (!inputs) {
        return tap_expr_out_of_memory(b);
    }
    int64_t size = 0;
    for (size_t i = 0; i < parts.count; i++) {
        inputs[i] = tap_movable(parts.items[i], parts.items[i]->shape);
        size += inputs[i]->shape.dims[axis];
    }
    return tap_expr_keep(&(tap_expr){b, inputs[0]->dtype, resized(inputs[0]->shape, axis, size),
                                     .type = "Concat",
                                     .params = {TAP_QNN_SCALAR("axis", TAP_UINT32, axis)},
                                     .many_inputs = {inputs, parts.count}});
}

tap_expr *tap_joined(tap_expr *a, tap_expr *b, int axis) {
    return tap_concatenated((tap_exprs){(tap_expr *[]){a, b}, 2}, axis);
}

tap_expr *tap_tiled(tap_expr *x, int axis, int64_t repeats) {
    if (repeats == 1) {
        return x;
    }
    const tap_axis_form form = tap_axis_form_of(&x->shape, axis);
    tap_expr op = {.type = "Tile", .params = {{"multiples", TAP_UINT32, {1, {form.shape.rank}}}}};
    for (int i = 0; i < form.shape.rank; i++) {
        op.params[0].values[i] = (double)(i == form.axis ? repeats : 1);
    }
    return moved_along(op, x, axis, x->shape.dims[axis] * repeats);
}

tap_expr *tap_stretched(tap_expr *x, int axis, int64_t size) {
    const int64_t repeats = size / x->shape.dims[axis];
    int64_t *positions = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)size);
    for (int64_t i = 0; positions && i < size; i++) {
        positions[i] = i / repeats;
    }
    return repeats == 1 ? x : tap_taken(x, axis, positions, size);
}

tap_expr *tap_padded(tap_expr *x, int axis, int64_t before, int64_t after, double filler) {
    enum { CONSTANT_SCHEME = 0 };
    if (!before && !after) {
        return x;
    }
    const tap_axis_form form = tap_axis_form_of(&x->shape, axis);
    tap_expr op = {.type = "Pad",
                   .params = {{"pad_amount", TAP_UINT32, {2, {form.shape.rank, 2}}},
                              TAP_QNN_SCALAR("scheme", TAP_UINT32, CONSTANT_SCHEME),
                              TAP_QNN_SCALAR("pad_constant_value", TAP_FLOAT32, filler)}};
    op.needs_floats = true; // an encoding need not cover the filler
    double *amount = op.params[0].values + 2 * (size_t)form.axis;
    amount[0] = (double)before;
    amount[1] = (double)after;
    return tap_applied_along(op, x, axis, before + x->shape.dims[axis] + after);
}

tap_expr *tap_extended(tap_expr *x, int axis, int mode, int64_t before, int64_t size) {
    int64_t *positions = TAP_NEW(&x->builder->node_scratch, int64_t, (size_t)size);
    for (int64_t i = 0; positions && i < size; i++) {
        positions[i] = tap_padding_source(mode, i - before, x->shape.dims[axis]);
    }
    return tap_taken(x, axis, positions, size);
}

tap_expr *tap_filled_outside(tap_expr *x, int axis, int64_t begin, int64_t end, tap_expr *filler) {
    const int64_t size = x->shape.dims[axis];
    if (begin == 0 && end == size) {
        return x;
    }
    bool *is_inside = TAP_NEW(&x->builder->node_scratch, bool, (size_t)size);
    for (int64_t position = 0; is_inside && position < size; position++) {
        is_inside[position] = position >= begin && position < end;
    }
    const tap_axis_form form = tap_axis_form_of(&x->shape, axis);
    const tap_shape ones = tap_shape_pad(&(tap_shape){0}, form.shape.rank);
    tap_view flags = {TAP_BOOL, is_inside};
    flags.strides[form.axis] = 1;
    tap_expr *mask = tap_table(x->builder, "is_inside", resized(ones, form.axis, size), flags);
    const tap_expr op = {.type = "ElementWiseSelect",
                         .inputs = {mask, NULL, tap_movable(filler, (tap_shape){1, {1}})}};
    return tap_applied_along(op, x, axis, size);
}
