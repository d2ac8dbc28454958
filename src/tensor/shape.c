#include "tensor/shape.h"

#include <stdio.h>

#include "base/numbers.h"

tap_text tap_shape_text(const tap_shape *shape) {
    if (shape->rank <= 0) {
        return shape->rank == 0 ? (tap_text){"scalar"} : (tap_text){"any shape"};
    }
    tap_text text = {{0}};
    size_t length = 0;
    for (int axis = 0; axis < shape->rank && axis < TAP_MAX_RANK; axis++) {
        char *end = text.chars + length;
        const size_t room = sizeof text.chars - length;
        const char *separator = axis ? "x" : "";
        const long long size = shape->dims[axis];
        length += (size_t)(size == -1 ? snprintf(end, room, "%s?", separator)
                                      : snprintf(end, room, "%s%lld", separator, size));
    }
    return text;
}

tap_status tap_rank_check(size_t rank) {
    if (rank > TAP_MAX_RANK) {
        return tap_fail(TAP_UNSUPPORTED, "rank %zu is past the limit of %d; merge some axes", rank,
                        TAP_MAX_RANK);
    }
    return NULL;
}

tap_status tap_shape_check(const tap_shape *shape) {
    TAP_REQUIRE(shape->rank >= 0, "a tensor's rank cannot be negative");
    TAP_TRY(tap_rank_check((size_t)shape->rank));
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        TAP_REQUIRE(shape->dims[axis] >= 0, "shape %s has a negative dimension",
                    tap_shape_text(shape).chars);
        if (__builtin_mul_overflow(count, tap_max(shape->dims[axis], 1), &count) ||
            count > TAP_MAX_ELEMENTS) {
            return tap_fail(TAP_UNSUPPORTED, "shape %s is past the limit of 2^36 elements",
                            tap_shape_text(shape).chars);
        }
    }
    return NULL;
}

bool tap_shape_equal(const tap_shape *a, const tap_shape *b) {
    bool equal = a->rank == b->rank;
    for (int axis = 0; equal && axis < a->rank; axis++) {
        equal = a->dims[axis] == b->dims[axis];
    }
    return equal;
}

tap_shape tap_shape_pad(const tap_shape *shape, int rank) {
    const int added = rank > shape->rank ? rank - shape->rank : 0;
    tap_shape padded = {.rank = shape->rank + added};
    for (int axis = 0; axis < padded.rank; axis++) {
        padded.dims[axis] = axis < added ? 1 : shape->dims[axis - added];
    }
    return padded;
}

tap_shape tap_shape_collapse(const tap_shape *shape, unsigned axes) {
    tap_shape collapsed = *shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        collapsed.dims[axis] = axes >> axis & 1 ? 1 : shape->dims[axis];
    }
    return collapsed;
}

tap_status tap_shape_broadcast(tap_shape *shape, const tap_shape *other) {
    tap_shape wide = tap_shape_pad(shape, other->rank);
    for (int axis = 0; axis < other->rank; axis++) {
        int64_t *size = &wide.dims[wide.rank - other->rank + axis];
        if (*size == 1) {
            *size = other->dims[axis];
        }
        TAP_REQUIRE(other->dims[axis] == 1 || other->dims[axis] == *size,
                    "shapes %s and %s do not broadcast", tap_shape_text(shape).chars,
                    tap_shape_text(other).chars);
    }
    *shape = wide;
    return NULL;
}

const char *tap_layout_name(tap_layout layout) {
    return layout == TAP_LAYOUT_ONNX ? "onnx" : "channels_last";
}

tap_shape tap_shape_stored(const tap_shape *shape, tap_layout layout) {
    tap_shape stored = *shape;
    if (layout == TAP_LAYOUT_CHANNELS_LAST && shape->rank > 2) {
        for (int axis = 1; axis + 1 < shape->rank; axis++) {
            stored.dims[axis] = shape->dims[axis + 1];
        }
        stored.dims[shape->rank - 1] = shape->dims[1];
    }
    return stored;
}

tap_status tap_axis_resolve(int64_t axis, int rank, int *resolved) {
    TAP_REQUIRE(axis >= -rank && axis < rank, "axis %lld is out of range for rank %d",
                (long long)axis, rank);
    *resolved = tap_axis_from_start(axis, rank);
    return NULL;
}

bool tap_index_next(const tap_shape *shape, int64_t *index) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape->dims[axis]) {
            return true;
        }
        index[axis] = 0;
    }
    return false;
}

void tap_channel_order(int rank, bool to_last, int64_t *order) {
    order[0] = 0;
    for (int axis = 1; axis < rank; axis++) {
        const int before = axis > 1 ? axis - 1 : rank - 1;
        order[to_last ? before : axis] = to_last ? axis : before;
    }
}
