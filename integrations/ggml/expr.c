#include "expr.h"

static expr *list_of(graph_builder *d, const int64_t *values, int64_t count) {
    return builder_constant(d, TAP_INT64, SHAPE(count), values);
}

static bool is_same_shape(const tap_shape *a, const tap_shape *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

static tap_shape resized(tap_shape shape, int axis, int64_t size) {
    shape.dims[axis] = size;
    return shape;
}

float *expr_room(graph_builder *d, int64_t count) {
    return pool_take(&d->pool, (size_t)count * sizeof(float));
}

expr *expr_number(const expr *like, double value) {
    if (like->dtype == TAP_INT64) {
        return builder_constant(like->graph_builder, TAP_INT64, (tap_shape){0},
                                &(int64_t){(int64_t)value});
    }
    return builder_constant(like->graph_builder, TAP_FLOAT32, (tap_shape){0},
                            &(float){(float)value});
}

expr *expr_filled(graph_builder *d, tap_shape shape, float value) {
    return expr_expanded(builder_constant(d, TAP_FLOAT32, (tap_shape){0}, &value), shape);
}

expr *expr_like_first(node_spec node) {
    return builder_node(node, node.inputs[0]->dtype, node.inputs[0]->shape);
}

expr *expr_binary(const char *op, expr *a, expr *b) {
    tap_shape shape = a->shape;
    for (int axis = 0; b->shape.rank == shape.rank && axis < shape.rank; axis++) {
        shape.dims[axis] = MAX(shape.dims[axis], b->shape.dims[axis]);
    }
    return builder_node((node_spec){op, {a, b}}, a->dtype, shape);
}

expr *expr_scaled(expr *x, float factor) {
    return factor == 1 ? x : expr_binary("Mul", x, expr_number(x, factor));
}

expr *expr_cast(expr *x, tap_dtype dtype) {
    if (x->dtype == dtype) {
        return x;
    }
    return builder_node((node_spec){"Cast", {x}, {INT_ATTRIBUTE("to", dtype)}}, dtype, x->shape);
}

expr *expr_floats(expr *x, enum ggml_type type) {
    static const char *const formats[GGML_TYPE_COUNT] = {
        [GGML_TYPE_Q8_0] = "gguf:q8_0",     [GGML_TYPE_Q4_0] = "gguf:q4_0",
        [GGML_TYPE_Q4_1] = "gguf:q4_1",     [GGML_TYPE_Q5_0] = "gguf:q5_0",
        [GGML_TYPE_Q5_1] = "gguf:q5_1",     [GGML_TYPE_Q4_K] = "gguf:q4_k",
        [GGML_TYPE_Q5_K] = "gguf:q5_k",     [GGML_TYPE_Q6_K] = "gguf:q6_k",
        [GGML_TYPE_IQ4_NL] = "gguf:iq4_nl",
    };
    if (!ggml_is_quantized(type)) {
        return expr_cast(x, TAP_FLOAT32);
    }
    tap_shape shape = x->shape;
    int64_t *length = &shape.dims[shape.rank - 1];
    *length = *length / (int64_t)ggml_type_size(type) * ggml_blck_size(type);
    const node_spec node = {
        "DequantizePacked",
        {x},
        {STRING_ATTRIBUTE("format", formats[type]),
         INTS_ATTRIBUTE("shape", shape.dims, shape.rank)},
    };
    return builder_node(node, TAP_FLOAT32, shape);
}

expr *expr_reshaped(expr *x, tap_shape shape) {
    // One that bears a ggml name stays, so that it can be tapped.
    if (x->role && x->node_spec.op && strcmp(x->node_spec.op, "Reshape") == 0) {
        x = x->node_spec.inputs[0];
    }
    if (is_same_shape(&x->shape, &shape)) {
        return x;
    }
    return builder_node(
        (node_spec){"Reshape", {x, list_of(x->graph_builder, shape.dims, shape.rank)}}, x->dtype,
        shape);
}

expr *expr_transposed(expr *x, const int64_t *order) {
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
        return expr_reshaped(x, shape);
    }
    return builder_node((node_spec){"Transpose", {x}, {INTS_ATTRIBUTE("perm", order, shape.rank)}},
                        x->dtype, shape);
}

expr *expr_part(expr *x, int axis, int64_t first, int64_t count) {
    if (count == x->shape.dims[axis]) {
        return x;
    }
    expr *starts = list_of(x->graph_builder, &first, 1);
    expr *ends = list_of(x->graph_builder, &(int64_t){first + count}, 1);
    expr *axes = list_of(x->graph_builder, &(int64_t){axis}, 1);
    return builder_node((node_spec){"Slice", {x, starts, ends, axes}}, x->dtype,
                        resized(x->shape, axis, count));
}

expr *expr_joined(expr *a, expr *b, int axis) {
    return builder_node((node_spec){"Concat", {a, b}, {INT_ATTRIBUTE("axis", axis)}}, a->dtype,
                        resized(a->shape, axis, a->shape.dims[axis] + b->shape.dims[axis]));
}

expr *expr_expanded(expr *x, tap_shape shape) {
    if (is_same_shape(&x->shape, &shape)) {
        return x;
    }
    return builder_node(
        (node_spec){"Expand", {x, list_of(x->graph_builder, shape.dims, shape.rank)}}, x->dtype,
        shape);
}

expr *expr_stretched(expr *x, int axis, int64_t size, stretch how) {
    const int64_t old = x->shape.dims[axis];
    int64_t *places =
        old == size ? NULL : pool_take(&x->graph_builder->pool, (size_t)size * sizeof *places);
    if (!places) {
        return x;
    }
    for (int64_t i = 0; i < size; i++) {
        places[i] = how == STRETCH_CYCLE  ? i % old
                    : how == STRETCH_EACH ? i * old / size
                                          : MIN(i, old - 1);
    }
    const node_spec node = {
        "Gather", {x, list_of(x->graph_builder, places, size)}, {INT_ATTRIBUTE("axis", axis)}};
    return builder_node(node, x->dtype, resized(x->shape, axis, size));
}

expr *expr_cycled(expr *x, const tap_shape *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        if (x->shape.dims[axis] > 1) {
            x = expr_stretched(x, axis, shape->dims[axis], STRETCH_CYCLE);
        }
    }
    return x;
}
