#include "ops/shaping/places.h"

#include "ops/shaping/movement.h"

enum { DATA, INDICES };

static tap_status refuse_shapes(const tap_node *node, const char *rule) {
    return tap_fail(
        TAP_INVALID, "indices '%s' of shape %s do not fit '%s' of shape %s: %s",
        node->inputs[INDICES]->name, tap_shape_text(&tap_input(node, INDICES)->shape).chars,
        node->inputs[DATA]->name, tap_shape_text(&tap_input(node, DATA)->shape).chars, rule);
}

tap_status tap_check_element_indices(const tap_node *node, int64_t axis) {
    const tap_shape *data = &tap_input(node, DATA)->shape;
    const tap_shape *indices = &tap_input(node, INDICES)->shape;
    int indexed = 0;
    TAP_TRY(tap_axis_resolve(axis, data->rank, &indexed));
    if (indices->rank != data->rank) {
        return refuse_shapes(node, "the ranks must be equal");
    }
    for (int i = 0; i < data->rank; i++) {
        if (i != indexed && indices->dims[i] > data->dims[i]) {
            return refuse_shapes(node, "they may be longer only along 'axis'");
        }
    }
    return NULL;
}

tap_status tap_element_places(const tap_node *node, int64_t axis, tap_arena *arena,
                              tap_places *places) {
    const tap_tensor *data = tap_input(node, DATA);
    const tap_tensor *indices = tap_input(node, INDICES);
    int indexed = 0;
    TAP_TRY(tap_axis_resolve(axis, data->shape.rank, &indexed));
    int64_t *offsets = tap_tensor_ints(indices, arena);
    TAP_CHECK_ALLOC(offsets);
    *places = (tap_places){offsets, tap_tensor_count(indices), 1};

    // The walk supplies every coordinate but the one that the index replaces.
    tap_view others = tap_tensor_view(data);
    const int64_t stride = others.strides[indexed];
    others.strides[indexed] = 0;
    tap_walk walk;
    tap_walk_init(&walk, &indices->shape, &others, 1);
    for (size_t row = 0; row < walk.rows; row++) {
        tap_run runs[TAP_WALK_MAX_VIEWS];
        tap_walk_row(&walk, row, runs);
        for (size_t i = 0; i < walk.length; i++) {
            int64_t *entry = &offsets[row * walk.length + i];
            TAP_TRY_IN(tap_index_resolve(entry, data->shape.dims[indexed]), "tensor '%s'",
                       node->inputs[INDICES]->name);
            *entry = tap_run_advance(runs[0], i).offset + *entry * stride;
        }
    }
    return NULL;
}

tap_status tap_check_tuple_indices(const tap_node *node, int64_t batch_dims, tap_shape *picked) {
    const tap_shape *data = &tap_input(node, DATA)->shape;
    const tap_shape *indices = &tap_input(node, INDICES)->shape;
    if (batch_dims < 0 || batch_dims >= tap_min(data->rank, indices->rank)) {
        return refuse_shapes(node, "each needs an axis after the batch axes");
    }
    for (int axis = 0; axis < batch_dims; axis++) {
        if (indices->dims[axis] != data->dims[axis]) {
            return refuse_shapes(node, "the batch axes must be equal");
        }
    }
    const int64_t first_whole = batch_dims + indices->dims[indices->rank - 1];
    if (first_whole > data->rank) {
        return refuse_shapes(node, "a tuple has more coordinates than there are axes");
    }
    TAP_TRY(tap_rank_check((size_t)(indices->rank - 1 + data->rank - first_whole)));
    *picked = *indices;
    picked->rank--;
    for (int64_t axis = first_whole; axis < data->rank; axis++) {
        picked->dims[picked->rank++] = data->dims[axis];
    }
    return NULL;
}

tap_status tap_tuple_places(const tap_node *node, int64_t batch_dims, tap_arena *arena,
                            tap_places *places) {
    const tap_shape *data = &tap_input(node, DATA)->shape;
    const tap_shape *indices = &tap_input(node, INDICES)->shape;
    const int first = (int)batch_dims;
    const int end = first + (int)indices->dims[indices->rank - 1];
    const size_t count = tap_shape_span(indices, 0, indices->rank - 1);
    const size_t per_batch = tap_shape_span(indices, first, indices->rank - 1);
    int64_t *coordinate = tap_tensor_ints(tap_input(node, INDICES), arena);
    int64_t *offsets = TAP_NEW(arena, int64_t, count);
    TAP_CHECK_ALLOC(coordinate && offsets);
    *places = (tap_places){offsets, count, tap_shape_span(data, end, data->rank)};
    for (size_t i = 0; i < count; i++) {
        int64_t slice = (int64_t)(i / per_batch);
        for (int axis = first; axis < end; axis++, coordinate++) {
            TAP_TRY_IN(tap_index_resolve(coordinate, data->dims[axis]), "tensor '%s'",
                       node->inputs[INDICES]->name);
            slice = slice * data->dims[axis] + *coordinate;
        }
        offsets[i] = slice * (int64_t)places->length;
    }
    return NULL;
}
