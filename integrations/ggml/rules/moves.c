// CPY, CONT and DUP, GET_ROWS and SET_ROWS.

#include "buffer.h"
#include "rules/rule.h"

// Refusing to write a cache's type would make llama.cpp abort, so ggml's own code writes any.
static bool can_store_rows(const struct ggml_tensor *node) {
    const bool can_convert = ggml_get_type_traits(node->type)->from_float_ref &&
                             !ggml_quantize_requires_imatrix(node->type);
    return (node->type == GGML_TYPE_F32 || can_convert) && ggml_is_contiguous_rows(node);
}

static bool accepts_copy(const struct ggml_tensor *node) {
    const struct ggml_tensor *source = node->src[0];
    return source->type == node->type ||
           (has_floats(source) && (is_real(node) || can_store_rows(node)));
}

static store translate_copy(segment *s, const struct ggml_tensor *node) {
    const binding source = source_of(node, 0);
    const bool converts = source.type != node->type;
    const bool stores_rows = converts && !is_real(node);
    tap_shape shape = binding_of(node).shape;
    shape.dims[COLUMNS] = converts ? node->ne[0] : shape.dims[COLUMNS];
    // Padding survives if the copy keeps that axis and as many elements before it.
    int axis = segment_token_axis(s, source, OUTER_AXES);
    int new_axis = NO_AXIS;
    int64_t before = 1;
    for (int i = 0; i < axis; i++) {
        before *= source.shape.dims[i];
    }
    for (int64_t i = 0, count = 1; axis != NO_AXIS && i < COLUMNS; count *= shape.dims[i++]) {
        new_axis = count == before && shape.dims[i] == source.shape.dims[axis] ? (int)i : new_axis;
    }
    axis = new_axis == NO_AXIS ? NO_AXIS : axis;
    expr *x = converts ? segment_read_floats(s, source, axis) : segment_read(s, source, axis);
    if (axis != NO_AXIS) {
        shape.dims[new_axis] = x->shape.dims[axis];
    }
    return (store){{expr_reshaped(x, shape), new_axis}, stores_rows ? STORE_ROWS : STORE_COPY};
}

const rule rule_copy = {accepts_copy, translate_copy, .sources = 2};

static bool accepts_get_rows(const struct ggml_tensor *node) {
    const struct ggml_tensor *source = node->src[0];
    return (has_floats(source) || source->type == GGML_TYPE_I32) && source->ne[2] == node->ne[2] &&
           source->ne[3] == node->ne[3];
}

static store translate_get_rows(segment *s, const struct ggml_tensor *node) {
    const binding source = source_of(node, 0);
    expr *all = segment_read(s, source, segment_token_axis(s, source, AXIS(ROWS)));
    expr *indices = segment_read(s, source_of(node, 1), s->tokens ? COLUMNS : NO_AXIS);
    tap_shape shape = all->shape;
    shape.dims[ROWS] = indices->shape.dims[COLUMNS];
    node_spec gather = {"Gather", {all}, {INT_ATTRIBUTE("axis", ROWS)}};
    tap_shape places = SHAPE(shape.dims[ROWS]);
    if (shape.dims[BATCH] * shape.dims[HEADS] > 1) {
        gather = (node_spec){"GatherND", {all}, {INT_ATTRIBUTE("batch_dims", 2)}};
        places = SHAPE(shape.dims[BATCH], shape.dims[HEADS], shape.dims[ROWS], 1);
        indices = expr_cast(indices, TAP_INT64);
    }
    gather.inputs[1] = expr_reshaped(indices, places);
    expr *rows = builder_node(gather, all->dtype, shape);
    rows = source.type == GGML_TYPE_I32 ? rows : expr_floats(rows, source.type);
    return (store){{rows, s->tokens ? ROWS : NO_AXIS}};
}

const rule rule_get_rows = {accepts_get_rows, translate_get_rows, .sources = 2};

static bool accepts_set_rows(const struct ggml_tensor *node) {
    return is_real(node->src[0]) && can_store_rows(node);
}

// Float32 rows in a type for which has_floats holds.
static expr *stored_rows(expr *rows, const binding *target) {
    if (!ggml_is_quantized(target->type)) {
        return expr_cast(rows, target->dtype);
    }
    tap_shape shape = rows->shape;
    shape.dims[COLUMNS] = target->shape.dims[COLUMNS];
    const node_spec node = {"QuantizeBlocks",
                            {rows},
                            {INT_ATTRIBUTE("bits", target->type == GGML_TYPE_Q8_0 ? 8 : 4)},
                            "tensortap"};
    return builder_node(node, TAP_UINT8, shape);
}

static store translate_set_rows(segment *s, const struct ggml_tensor *node) {
    const binding target = binding_of(node);
    const binding indices = source_of(node, 1);
    const int axis = segment_token_axis(s, source_of(node, 0), AXIS(ROWS));
    expr *rows = segment_read_floats(s, source_of(node, 0), axis);
    if (s->is_npu || !has_floats(node) || !is_dense_matrix(&target) || is_weight(target.root)) {
        s->is_blocked |= segment_has_written(s, indices);
        return (store){{rows, axis}, STORE_ROWS, node->src[1]};
    }
    expr *old = segment_read(s, target, NO_AXIS);
    expr *places = expr_cast(segment_read(s, indices, NO_AXIS), TAP_INT64);
    expr *updated = scatter_rows(old, places, stored_rows(rows, &target));
    return (store){{updated, NO_AXIS}, old->kind == EXPR_INPUT ? STORE_IN_PLACE : STORE_COPY};
}

const rule rule_set_rows = {accepts_set_rows, translate_set_rows, .sources = 3};
