#include "backends/qnn/compose/moves.h"

#include "backends/qnn/recipes.h"
#include "backends/qnn/workarounds/workarounds.h"
#include "ops/rules.h"
#include "ops/shaping/movement.h"

tap_axis_form tap_axis_form_of(const tap_shape *shape, int axis) {
    if (shape->rank <= TAP_QNN_SAFE_RANK) {
        return (tap_axis_form){*shape, axis};
    }
    return (tap_axis_form){tap_shape_around(shape, axis), 1};
}

tap_status tap_qnn_integers(tap_qnn_builder *builder, const char *role, tap_shape shape,
                            const int64_t *numbers, tap_value **value) {
    tap_tensor given = tap_tensor_plain(TAP_INT64, &shape);
    given.data = (void *)numbers;
    return tap_qnn_constant(builder, role, &shape, tap_tensor_view(&given), value);
}

tap_status tap_chain_add_along(tap_chain *chain, const tap_qnn_op *op, int axis, int64_t size) {
    tap_shape whole = chain->shape;
    tap_axis_form form = tap_axis_form_of(&whole, axis);
    chain->shape = form.shape;
    form.shape.dims[form.axis] = size;
    TAP_TRY(tap_chain_add(chain, op, form.shape));
    whole.dims[axis] = size;
    chain->shape = whole;
    return NULL;
}

static tap_status move_along(tap_chain *chain, const tap_qnn_op *op, int axis, int64_t size) {
    TAP_TRY(tap_chain_add_along(chain, op, axis, size));
    chain->pending_moves = true;
    return NULL;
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

static tap_status add_transpose(tap_chain *chain, const permutation *p) {
    const tap_qnn_op op = tap_qnn_transposition(p->order, p->shape.rank);
    chain->shape = p->shape;
    TAP_TRY(tap_chain_add(chain, &op, permuted(p)));
    chain->pending_moves = true;
    return NULL;
}

// Moves the axis that is to be last into its place, which leaves a permutation of fewer axes.
static tap_status place_last_axis(tap_chain *chain, permutation *p, int64_t *placed) {
    const tap_shape around = tap_shape_around(&p->shape, p->order[p->shape.rank - 1]);
    const permutation swap = {{4, {around.dims[0], around.dims[1], around.dims[2], *placed}},
                              {0, 2, 1, 3}};
    *placed *= around.dims[1];
    remove_axis(p, p->shape.rank - 1);
    *p = simplified(*p);
    return around.dims[2] > 1 ? add_transpose(chain, &swap) : NULL;
}

tap_status tap_chain_transpose(tap_chain *chain, const int *order) {
    permutation given = {chain->shape};
    for (int i = 0; i < given.shape.rank; i++) {
        given.order[i] = order[i];
    }
    permutation p = simplified(given);
    if (p.shape.rank > (tap_dtype_is_float(chain->dtype) ? TAP_QNN_MAX_RANK : TAP_QNN_SAFE_RANK)) {
        for (int64_t placed = 1; p.shape.rank > 1;) {
            TAP_TRY(place_last_axis(chain, &p, &placed));
        }
    } else if (p.shape.rank > 1) {
        TAP_TRY(add_transpose(chain, given.shape.rank <= TAP_QNN_SAFE_RANK ? &given : &p));
    }
    chain->shape = permuted(&given);
    return NULL;
}

tap_status tap_chain_slice(tap_chain *chain, int axis, int64_t start, int64_t step, int64_t count) {
    step = count > 1 ? step : 1;
    if (step == 1 && count == chain->shape.dims[axis]) {
        return NULL;
    }
    const tap_axis_form form = tap_axis_form_of(&chain->shape, axis);
    const tap_qnn_op op = tap_qnn_slice(&form.shape, form.axis, start, step, count);
    return move_along(chain, &op, axis, count);
}

// The type in which HTP holds the result so far.
static tap_dtype held_type(const tap_chain *chain) {
    const tap_value *source = !chain->pending.type   ? chain->value
                              : chain->pending_moves ? chain->pending.inputs[0]
                                                     : NULL;
    return source && tap_qnn_is_encoded(source) ? source->tensor.storage.dtype
                                                : tap_qnn_storage_type(chain->dtype);
}

static tap_status add_gather(tap_chain *chain, int axis, tap_value *indices) {
    const int64_t count = (int64_t)tap_tensor_count(&indices->tensor);
    TAP_TRY(tap_qnn_reshape(chain->builder, "row", &(tap_shape){1, {count}}, &indices));
    tap_qnn_op op = tap_qnn_gather(tap_axis_form_of(&chain->shape, axis).axis);
    op.inputs[1] = indices;
    // FP16 keeps every 8-bit code.
    const bool is_single = tap_shape_span(&chain->shape, axis + 1, chain->shape.rank) == 1;
    op.needs_floats = is_single && count > UINT8_MAX && held_type(chain) == TAP_UINT8 &&
                      tap_qnn_avoids(chain->builder, TAP_GATHER_SINGLY);
    return move_along(chain, &op, axis, count);
}

static const int swap_last_two[TAP_MAX_RANK] = {0, 2, 1};

tap_status tap_chain_begin_lanes(tap_chain *chain, int axis) {
    chain->shape = tap_shape_around(&chain->shape, axis);
    return tap_chain_transpose(chain, swap_last_two);
}

tap_status tap_chain_end_lanes(tap_chain *chain, tap_shape whole, int axis) {
    whole.dims[axis] = chain->shape.dims[2];
    TAP_TRY(tap_chain_transpose(chain, swap_last_two));
    chain->shape = whole;
    return NULL;
}

tap_status tap_chain_gather(tap_chain *chain, int axis, tap_value *indices) {
    enum { SAFE_RUN_BYTES = 64 }; // that one index takes
    const tap_shape whole = chain->shape;
    const size_t run = tap_shape_span(&whole, axis + 1, whole.rank);
    const tap_dtype held = held_type(chain);
    if (run == 1 || held == TAP_FLOAT16 || tap_dtype_bytes(held, run) >= SAFE_RUN_BYTES ||
        !tap_qnn_avoids(chain->builder, TAP_GATHER_SINGLY)) {
        return add_gather(chain, axis, indices);
    }
    TAP_TRY(tap_chain_begin_lanes(chain, axis));
    TAP_TRY(add_gather(chain, 2, indices));
    return tap_chain_end_lanes(chain, whole, axis);
}

tap_status tap_chain_take(tap_chain *chain, int axis, const int64_t *positions, int64_t count) {
    tap_value *indices = NULL;
    TAP_TRY(tap_qnn_integers(chain->builder, "positions", (tap_shape){1, {count}}, positions,
                             &indices));
    return tap_chain_gather(chain, axis, indices);
}

tap_status tap_chain_take_every(tap_chain *chain, int axis, int64_t start, int64_t step,
                                int64_t count) {
    if (step == 1 && count == chain->shape.dims[axis]) {
        return NULL;
    }
    int64_t *positions = TAP_NEW(&chain->builder->scratch, int64_t, (size_t)count);
    TAP_CHECK_ALLOC(positions);
    for (int64_t i = 0; i < count; i++) {
        positions[i] = start + i * step;
    }
    return tap_chain_take(chain, axis, positions, count);
}

tap_status tap_chain_tile(tap_chain *chain, int axis, int64_t repeats) {
    if (repeats == 1) {
        return NULL;
    }
    const tap_axis_form form = tap_axis_form_of(&chain->shape, axis);
    tap_qnn_op op = {"Tile", .params = {{"multiples", TAP_UINT32, {1, {form.shape.rank}}}}};
    for (int i = 0; i < form.shape.rank; i++) {
        op.params[0].values[i] = (double)(i == form.axis ? repeats : 1);
    }
    return move_along(chain, &op, axis, chain->shape.dims[axis] * repeats);
}

tap_status tap_chain_pad(tap_chain *chain, int axis, int64_t before, int64_t after, double filler) {
    enum { CONSTANT_SCHEME = 0 };
    if (!before && !after) {
        return NULL;
    }
    const tap_axis_form form = tap_axis_form_of(&chain->shape, axis);
    tap_qnn_op op = {"Pad", .params = {{"pad_amount", TAP_UINT32, {2, {form.shape.rank, 2}}},
                                       TAP_QNN_SCALAR("scheme", TAP_UINT32, CONSTANT_SCHEME),
                                       TAP_QNN_SCALAR("pad_constant_value", TAP_FLOAT32, filler)}};
    op.needs_floats = true; // an encoding need not cover the filler
    double *amount = op.params[0].values + 2 * (size_t)form.axis;
    amount[0] = (double)before;
    amount[1] = (double)after;
    return tap_chain_add_along(chain, &op, axis, before + chain->shape.dims[axis] + after);
}

tap_status tap_chain_extend(tap_chain *chain, int axis, int mode, int64_t before, int64_t size) {
    int64_t *positions = TAP_NEW(&chain->builder->scratch, int64_t, (size_t)size);
    TAP_CHECK_ALLOC(positions);
    for (int64_t i = 0; i < size; i++) {
        positions[i] = tap_padding_source(mode, i - before, chain->shape.dims[axis]);
    }
    return tap_chain_take(chain, axis, positions, size);
}

tap_status tap_chain_fill_outside(tap_chain *chain, int axis, int64_t begin, int64_t end,
                                  tap_value *filler) {
    const int64_t size = chain->shape.dims[axis];
    if (begin == 0 && end == size) {
        return NULL;
    }
    tap_axis_form mask = tap_axis_form_of(&chain->shape, axis);
    for (int i = 0; i < mask.shape.rank; i++) {
        mask.shape.dims[i] = i == mask.axis ? size : 1;
    }
    tap_qnn_op op = {"ElementWiseSelect", {NULL, NULL, filler}};
    TAP_TRY(tap_qnn_filled(chain->builder, "is_inside", TAP_BOOL, &mask.shape, 0, &op.inputs[0]));
    for (int64_t position = begin; position < end; position++) {
        tap_set_int(&op.inputs[0]->tensor, (size_t)position, 1);
    }
    TAP_TRY(tap_chain_operand(chain->builder, (tap_shape){1, {1}}, &op.inputs[2]));
    return tap_chain_add_along(chain, &op, axis, size);
}
