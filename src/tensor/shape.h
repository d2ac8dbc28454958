// Arithmetic on shapes whose dimensions are all known.

#ifndef TAP_TENSOR_SHAPE_H
#define TAP_TENSOR_SHAPE_H

#include "base/limits.h"
#include "base/status.h"

// Refuses a bad rank, a negative dimension, and sizes past the limit. Zeros count as ones there.
TAP_MUST_USE tap_status tap_shape_check(const tap_shape *shape);
// Refuses a rank past TAP_MAX_RANK.
TAP_MUST_USE tap_status tap_rank_check(size_t rank);

// The product of the dimensions from `begin` up to but not including `end`.
static inline size_t tap_shape_span(const tap_shape *shape, int begin, int end) {
    size_t count = 1;
    for (int axis = begin; axis < end; axis++) {
        count *= (size_t)shape->dims[axis];
    }
    return count;
}

static inline size_t tap_shape_count(const tap_shape *shape) {
    return tap_shape_span(shape, 0, shape->rank);
}

bool tap_shape_equal(const tap_shape *a, const tap_shape *b);
// Adds leading ones up to `rank`.
tap_shape tap_shape_pad(const tap_shape *shape, int rank);
// Gives size 1 to the `axes`, which has one bit for each.
tap_shape tap_shape_collapse(const tap_shape *shape, unsigned axes);
// Widens `shape` so that `other` broadcasts to it, as NumPy does.
TAP_MUST_USE tap_status tap_shape_broadcast(tap_shape *shape, const tap_shape *other);
// The dimensions in the order in which `layout` stores them.
tap_shape tap_shape_stored(const tap_shape *shape, tap_layout layout);

// Fills the `rank` entries of a Transpose's order that moves the channels to the last axis, or
// back.
void tap_channel_order(int rank, bool to_last, int64_t *order);

// Turns an axis that may count from the end into one that counts from the start.
static inline int tap_axis_from_start(int64_t axis, int rank) {
    return (int)(axis < 0 ? axis + rank : axis);
}

// The same, but refuses an axis that is out of range.
TAP_MUST_USE tap_status tap_axis_resolve(int64_t axis, int rank, int *resolved);

// Steps `index` to the next position in row-major order. Returns false after the last.
bool tap_index_next(const tap_shape *shape, int64_t *index);

#endif
