#include "ops/rules.h"

#include <string.h>

void tap_declare(const tap_node *node, size_t output, tap_dtype dtype, const tap_shape *shape) {
    tap_tensor *tensor = tap_optional_output(node, output);
    if (tensor) {
        tensor->dtype = dtype;
        tensor->shape = *shape;
    }
}

tap_status tap_infer_same(const tap_node *node) {
    tap_declare(node, 0, tap_input(node, 0)->dtype, &tap_input(node, 0)->shape);
    return NULL;
}

tap_status tap_evaluate_copy(const tap_node *node, tap_arena *scratch) {
    (void)scratch;
    const tap_tensor *y = tap_output(node, 0);
    if (y->data != tap_input(node, 0)->data) {
        memcpy(y->data, tap_input(node, 0)->data, tap_tensor_bytes(y));
    }
    return NULL;
}

tap_status tap_read_list(const tap_tensor *tensor, tap_shape *list) {
    *list = (tap_shape){0};
    if (tensor) {
        const size_t count = tap_tensor_count(tensor);
        TAP_TRY(tap_rank_check(count));
        list->rank = (int)count;
        tap_load_ints(tap_tensor_run(tensor, 0), count, list->dims);
    }
    return NULL;
}

tap_status tap_list_axes(tap_ints given, int rank, tap_shape *axes) {
    TAP_TRY(tap_rank_check(given.count));
    *axes = (tap_shape){.rank = given.count ? (int)given.count : rank};
    unsigned seen = 0;
    for (int i = 0; i < axes->rank; i++) {
        int axis = 0;
        TAP_TRY(tap_axis_resolve(given.count ? given.at[i] : i, rank, &axis));
        TAP_REQUIRE(!(seen >> axis & 1), "axis %d is listed twice", axis);
        seen |= 1U << axis;
        axes->dims[i] = axis;
    }
    return NULL;
}

tap_status tap_read_axes(const tap_tensor *tensor, int rank, unsigned *axes) {
    tap_shape given;
    tap_shape listed;
    TAP_TRY(tap_read_list(tensor, &given));
    TAP_TRY(tap_list_axes((tap_ints){given.dims, (size_t)given.rank}, rank, &listed));
    *axes = 0;
    for (int i = 0; i < given.rank; i++) {
        *axes |= 1U << listed.dims[i];
    }
    return NULL;
}

double tap_scalar_input(const tap_node *node, size_t input, double absent) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    return tensor ? tap_real_at(tensor, 0) : absent;
}

tap_lanes tap_lanes_of(const tap_shape *shape, int begin, int end) {
    return (tap_lanes){tap_shape_span(shape, 0, begin), tap_shape_span(shape, begin, end),
                       tap_shape_span(shape, end, shape->rank)};
}

tap_lanes tap_first_stored_lanes(const tap_tensor *tensor, unsigned axes, unsigned *covered) {
    tap_shape order = {.rank = tensor->shape.rank};
    for (int axis = 0; axis < order.rank; axis++) {
        order.dims[axis] = axis;
    }
    order = tap_shape_stored(&order, tensor->storage.layout);
    tap_lanes lanes = {1, 1, 1};
    *covered = 0;
    for (int place = 0; place < order.rank; place++) {
        const unsigned bit = 1U << order.dims[place];
        const size_t size = (size_t)tensor->shape.dims[order.dims[place]];
        if ((axes & bit) && lanes.inner == 1) {
            lanes.extent *= size;
            *covered |= bit;
        } else if (lanes.extent == 1) {
            lanes.outer *= size;
        } else {
            lanes.inner *= size;
        }
    }
    return lanes;
}

tap_lanes tap_stored_lanes(const tap_tensor *tensor, unsigned axes) {
    unsigned covered = 0;
    return tap_first_stored_lanes(tensor, axes, &covered);
}

tap_run tap_lane(const tap_tensor *tensor, tap_lanes lanes, size_t lane) {
    tap_run run = tap_tensor_run(tensor, lane / lanes.inner * lanes.extent * lanes.inner +
                                             lane % lanes.inner);
    run.stride = (int64_t)lanes.inner;
    return run;
}

double *tap_load_lanes(const tap_tensor *tensor, tap_lanes lanes, tap_arena *arena) {
    double *values = tap_arena_data(arena, tap_tensor_count(tensor) * sizeof *values);
    for (size_t lane = 0; values && lane < lanes.outer * lanes.inner; lane++) {
        tap_load_doubles(tap_lane(tensor, lanes, lane), lanes.extent, values + lane * lanes.extent);
    }
    return values;
}

double *tap_broadcast_doubles(const tap_tensor *tensor, const tap_shape *shape, tap_arena *arena) {
    tap_tensor wide = tap_tensor_plain(TAP_FLOAT64, shape);
    wide.data = tap_arena_data(arena, tap_tensor_bytes(&wide));
    if (wide.data) {
        tap_copy_view(shape, tap_tensor_broadcast(tensor, shape), tap_tensor_view(&wide));
    }
    return wide.data;
}

double *tap_doubles_or_zeros(const tap_node *node, size_t input, size_t count, tap_arena *arena) {
    const tap_tensor *tensor = tap_optional_input(node, input);
    return tensor ? tap_tensor_doubles(tensor, arena) : TAP_NEW(arena, double, count);
}

tap_status tap_read_float_type(const char *attribute, int64_t number, tap_dtype *dtype) {
    if (number) {
        TAP_TRY(tap_dtype_from_onnx(number, dtype));
        TAP_REQUIRE(tap_dtype_is_float(*dtype), "attribute '%s' is %s but must be a float type",
                    attribute, tap_dtype_name(*dtype));
    }
    return NULL;
}

tap_status tap_read_shape_attribute(tap_ints sizes, tap_shape *shape) {
    TAP_TRY(tap_rank_check(sizes.count));
    *shape = (tap_shape){.rank = (int)sizes.count};
    for (size_t axis = 0; axis < sizes.count; axis++) {
        shape->dims[axis] = sizes.at[axis];
    }
    return tap_shape_check(shape);
}
