#include "terms.h"

static term *list_of(draft *d, const int64_t *values, int64_t count) {
    return draft_constant(d, TAP_INT64, SHAPE(count), values);
}

static bool is_same_shape(const tap_shape *a, const tap_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static tap_shape resized(tap_shape shape, int axis, int64_t size) {
    shape.dims[axis] = size;
    return shape;
}

float *term_room(draft *d, int64_t count) {
    return pool_take(&d->pool, (size_t)count * sizeof(float));
}

term *term_number(const term *like, double value) {
    if (like->dtype == TAP_INT64) {
        return draft_constant(like->draft, TAP_INT64, (tap_shape){0}, &(int64_t){(int64_t)value});
    }
    return draft_constant(like->draft, TAP_FLOAT32, (tap_shape){0}, &(float){(float)value});
}

term *term_filled(draft *d, tap_shape shape, float value) {
    return term_expanded(draft_constant(d, TAP_FLOAT32, (tap_shape){0}, &value), shape);
}

term *term_like_first(recipe node) {
    return draft_node(node, node.inputs[0]->dtype, node.inputs[0]->shape);
}

term *term_binary(const char *op, term *a, term *b) {
    tap_shape shape = a->shape;
    for (int axis = 0; b->shape.rank == shape.rank && axis < shape.rank; axis++) {
        shape.dims[axis] = MAX(shape.dims[axis], b->shape.dims[axis]);
    }
    return draft_node((recipe){op, {a, b}}, a->dtype, shape);
}

term *term_scaled(term *x, float factor) {
    return factor == 1 ? x : term_binary("Mul", x, term_number(x, factor));
}

term *term_cast(term *x, tap_dtype dtype) {
    if (x->dtype == dtype) {
        return x;
    }
    return draft_node((recipe){"Cast", {x}, {INT_ATTRIBUTE("to", dtype)}}, dtype, x->shape);
}

term *term_floats(term *x, enum ggml_type type) {
    if (!ggml_is_quantized(type)) {
        return term_cast(x, TAP_FLOAT32);
    }
    tap_shape shape = x->shape;
    int64_t *length = &shape.dims[shape.rank - 1];
    *length = *length / (int64_t)ggml_type_size(type) * ggml_blck_size(type);
    const recipe node = {
        "DequantizePacked",
        {x},
        {STRING_ATTRIBUTE("format", type == GGML_TYPE_Q4_0 ? "gguf:q4_0" : "gguf:q8_0"),
         INTS_ATTRIBUTE("shape", shape.dims, shape.rank)},
    };
    return draft_node(node, TAP_FLOAT32, shape);
}

term *term_reshaped(term *x, tap_shape shape) {
    // One that bears a ggml name stays, so that it can be tapped.
    if (x->role && x->recipe.op && strcmp(x->recipe.op, "Reshape") == 0) {
        x = x->recipe.inputs[0];
    }
    if (is_same_shape(&x->shape, &shape)) {
        return x;
    }
    return draft_node((recipe){"Reshape", {x, list_of(x->draft, shape.dims, shape.rank)}}, x->dtype,
                      shape);
}

term *term_transposed(term *x, const int64_t *order) {
    tap_shape shape = x->shape;
    bool moves = false;
    int64_t latest = -1; // of the axes that are longer than 1
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = x->shape.dims[order[axis]];
        if (shape.dims[axis] > 1) {
            moves |= order[axis] < latest;
            latest = order[axis];
        }
    }
    if (!moves) {
        return term_reshaped(x, shape);
    }
    return draft_node((recipe){"Transpose", {x}, {INTS_ATTRIBUTE("perm", order, shape.rank)}},
                      x->dtype, shape);
}

term *term_part(term *x, int axis, int64_t first, int64_t count) {
    if (count == x->shape.dims[axis]) {
        return x;
    }
    term *starts = list_of(x->draft, &first, 1);
    term *ends = list_of(x->draft, &(int64_t){first + count}, 1);
    term *axes = list_of(x->draft, &(int64_t){axis}, 1);
    return draft_node((recipe){"Slice", {x, starts, ends, axes}}, x->dtype,
                      resized(x->shape, axis, count));
}

term *term_joined(term *a, term *b, int axis) {
    return draft_node((recipe){"Concat", {a, b}, {INT_ATTRIBUTE("axis", axis)}}, a->dtype,
                      resized(a->shape, axis, a->shape.dims[axis] + b->shape.dims[axis]));
}

term *term_expanded(term *x, tap_shape shape) {
    if (is_same_shape(&x->shape, &shape)) {
        return x;
    }
    return draft_node((recipe){"Expand", {x, list_of(x->draft, shape.dims, shape.rank)}}, x->dtype,
                      shape);
}

term *term_stretched(term *x, int axis, int64_t size, stretch how) {
    const int64_t old = x->shape.dims[axis];
    int64_t *places =
        old == size ? NULL : pool_take(&x->draft->pool, (size_t)size * sizeof *places);
    if (!places) {
        return x;
    }
    for (int64_t i = 0; i < size; i++) {
        places[i] = how == STRETCH_CYCLE  ? i % old
                    : how == STRETCH_EACH ? i * old / size
                                          : MIN(i, old - 1);
    }
    const recipe node = {
        "Gather", {x, list_of(x->draft, places, size)}, {INT_ATTRIBUTE("axis", axis)}};
    return draft_node(node, x->dtype, resized(x->shape, axis, size));
}

term *term_cycled(term *x, const tap_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (x->shape.dims[axis] > 1) {
            x = term_stretched(x, axis, shape->dims[axis], STRETCH_CYCLE);
        }
    }
    return x;
}
