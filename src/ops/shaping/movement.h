// What the ops that move data share with each other and with backends. Nodes must be inferred.

#ifndef TAP_OPS_SHAPING_MOVEMENT_H
#define TAP_OPS_SHAPING_MOVEMENT_H

#include "ops/op.h"

// For each axis of a Transpose's output, the axis of its input.
void tap_transpose_order(const tap_node *node, int order[TAP_MAX_RANK]);
// The input of a Transpose, indexed by the axes of its output.
tap_view tap_transpose_view(const tap_node *node);

// The axis of a Gather, counted from the start.
int tap_gather_axis(const tap_node *node);
// Turns an index that may count from the end into one that counts from the start.
TAP_MUST_USE tap_status tap_index_resolve(int64_t *index, int64_t size);
// Fills `y` with the slices of `x` along `axis` that `indices` list. These must be in range.
void tap_take(const tap_tensor *x, int axis, const int64_t *indices, size_t count,
              const tap_tensor *y);

// Sets every element of `y` to the first of `value`, converted as Cast does, or to 0 for NULL.
void tap_fill(const tap_tensor *y, const tap_tensor *value);

// The view that starts `steps` further along `axis`.
static inline tap_view tap_view_advance(tap_view view, int axis, int64_t steps) {
    view.offset += steps * view.strides[axis];
    return view;
}

#endif
