// Gather, GatherElements and GatherND.

#include "ops/shaping/movement.h"
#include "ops/shaping/places.h"

tap_status tap_index_resolve(int64_t *index, int64_t size) {
    TAP_REQUIRE(*index >= -size && *index < size,
                "index %lld is out of range for an axis of size %lld", (long long)*index,
                (long long)size);
    *index += *index < 0 ? size : 0;
    return NULL;
}

int tap_gather_axis(const tap_node *node) {
    const tap_index_params *params = node->params;
    return tap_input_axis(node, params->axis);
}

void tap_take(const tap_tensor *x, int axis, const int64_t *indices, size_t count,
              const tap_tensor *y) {
    const tap_lanes lanes = tap_lanes_of(&x->shape, axis, axis + 1);
    for (size_t outer = 0; outer < lanes.outer; outer++) {
        for (size_t i = 0; i < count; i++) {
            const size_t from = (outer * lanes.extent + (size_t)indices[i]) * lanes.inner;
            const size_t to = (outer * count + i) * lanes.inner;
            tap_copy_run(tap_tensor_run(x, from), tap_tensor_run(y, to), lanes.inner);
        }
    }
}

tap_status tap_gathered_shape(const tap_shape *data, int axis, const tap_shape *indices,
                              tap_shape *shape) {
    TAP_TRY(tap_rank_check((size_t)(data->rank - 1) + (size_t)indices->rank));
    *shape = *data;
    shape->rank = axis;
    for (int i = 0; i < indices->rank; i++) {
        shape->dims[shape->rank++] = indices->dims[i];
    }
    for (int i = axis + 1; i < data->rank; i++) {
        shape->dims[shape->rank++] = data->dims[i];
    }
    return NULL;
}

static tap_status infer(const tap_node *node) {
    const tap_index_params *params = node->params;
    const tap_tensor *data = tap_input(node, 0);
    int axis = 0;
    tap_shape shape;
    TAP_TRY(tap_axis_resolve(params->axis, data->shape.rank, &axis));
    TAP_TRY(tap_gathered_shape(&data->shape, axis, &tap_input(node, 1)->shape, &shape));
    tap_declare(node, 0, data->dtype, &shape);
    return NULL;
}

static tap_status evaluate(const tap_node *node, tap_arena *scratch) {
    const tap_tensor *data = tap_input(node, 0);
    const int axis = tap_gather_axis(node);
    const size_t count = tap_tensor_count(tap_input(node, 1));
    int64_t *indices = tap_tensor_ints(tap_input(node, 1), scratch);
    TAP_CHECK_ALLOC(indices);
    for (size_t i = 0; i < count; i++) {
        TAP_TRY(tap_index_resolve(&indices[i], data->shape.dims[axis]));
    }
    tap_take(data, axis, indices, count, tap_output(node, 0));
    return NULL;
}

const tap_op tap_op_gather = {
    .name = "Gather",
    .inputs = {2, 2},
    .flags = TAP_OP_SHRINKS,
    .fields = (const tap_field[]){TAP_FIELD(tap_index_params, axis), {0}},
    TAP_PARAMS(tap_index_params, 0),
    .infer = infer,
    .evaluate = evaluate,
};

static void collect(const tap_node *node, tap_places places) {
    for (size_t i = 0; i < places.count; i++) {
        tap_copy_run(tap_tensor_run(tap_input(node, 0), (size_t)places.offsets[i]),
                     tap_tensor_run(tap_output(node, 0), i * places.length), places.length);
    }
}

static tap_status infer_elements(const tap_node *node) {
    const tap_index_params *params = node->params;
    TAP_TRY(tap_check_element_indices(node, params->axis));
    tap_declare(node, 0, tap_input(node, 0)->dtype, &tap_input(node, 1)->shape);
    return NULL;
}

static tap_status evaluate_elements(const tap_node *node, tap_arena *scratch) {
    const tap_index_params *params = node->params;
    tap_places places;
    TAP_TRY(tap_element_places(node, params->axis, scratch, &places));
    collect(node, places);
    return NULL;
}

const tap_op tap_op_gather_elements = {
    .name = "GatherElements",
    .inputs = {2, 2},
    .flags = TAP_OP_SHRINKS,
    .fields = (const tap_field[]){TAP_FIELD(tap_index_params, axis), {0}},
    TAP_PARAMS(tap_index_params, 0),
    .infer = infer_elements,
    .evaluate = evaluate_elements,
};

static tap_status infer_nd(const tap_node *node) {
    const tap_index_params *params = node->params;
    tap_shape picked;
    TAP_TRY(tap_check_tuple_indices(node, params->batch_dims, &picked));
    tap_declare(node, 0, tap_input(node, 0)->dtype, &picked);
    return NULL;
}

static tap_status evaluate_nd(const tap_node *node, tap_arena *scratch) {
    const tap_index_params *params = node->params;
    tap_places places;
    TAP_TRY(tap_tuple_places(node, params->batch_dims, scratch, &places));
    collect(node, places);
    return NULL;
}

const tap_op tap_op_gather_nd = {
    .name = "GatherND",
    .inputs = {2, 2},
    .flags = TAP_OP_SHRINKS,
    .fields = (const tap_field[]){TAP_FIELD(tap_index_params, batch_dims), {0}},
    TAP_PARAMS(tap_index_params, 0),
    .infer = infer_nd,
    .evaluate = evaluate_nd,
};
