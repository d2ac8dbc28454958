// Expressions that move elements. They take any rank and type, keep an encoding, and add nothing
// where they would change nothing. Few of HTP's ops take bool, so their results hold it as int32.

#ifndef TAP_BACKENDS_QNN_BUILDER_MOVES_H
#define TAP_BACKENDS_QNN_BUILDER_MOVES_H

#include "backends/qnn/builder/axes.h"
#include "backends/qnn/builder/expr.h"

// A shape as HTP can work on it along one axis: past rank 4, those on each side are merged.
typedef struct tap_axis_form {
    tap_shape shape;
    int axis;
} tap_axis_form;

tap_axis_form tap_axis_form_of(const tap_shape *shape, int axis);

// `x` in `shape`, and as int32 if it is bool.
tap_expr *tap_movable(tap_expr *x, tap_shape shape);
// Completes `op`, which is written for the form of `axis`, and leaves `size` positions along that.
// `x` becomes the first input that it leaves NULL.
tap_expr *tap_applied_along(tap_expr op, tap_expr *x, int axis, int64_t size);

// Axis i of the result is axis `order[i]`.
tap_expr *tap_transposed(tap_expr *x, const int *order);
tap_expr *tap_swapped(tap_expr *x, int first, int second);
// `x` with three axes, the last of which is `axis`.
tap_expr *tap_with_axis_last(tap_expr *x, int axis);
// Undoes that for a result, whose last axis may have another size. `whole` is the shape of `x`.
tap_expr *tap_with_axis_back(tap_expr *lanes, tap_shape whole, int axis);

// Keeps `count` positions from `start`, `step` apart. The step may be negative.
tap_expr *tap_strided(tap_expr *x, int axis, int64_t start, int64_t step, int64_t count);
tap_expr *tap_sliced(tap_expr *x, int axis, int64_t start, int64_t count);
// Takes the positions that `indices` holds, in one row. They must be in range.
tap_expr *tap_gathered(tap_expr *x, tap_expr *indices, int axis);
// The same, for positions that are known. They may be NULL if memory ran out.
tap_expr *tap_taken(tap_expr *x, int axis, const int64_t *positions, int64_t count);
// The positions that tap_strided keeps, but always by a Gather.
tap_expr *tap_taken_evenly(tap_expr *x, int axis, int64_t start, int64_t step, int64_t count);
// `x` unchanged, in a form that is safe to reshape into the node's output.
tap_expr *tap_before_reshape(tap_expr *x);

// The parts have the same rank, of at most 4.
tap_expr *tap_concatenated(tap_exprs parts, int axis);
tap_expr *tap_joined(tap_expr *a, tap_expr *b, int axis);
tap_expr *tap_tiled(tap_expr *x, int axis, int64_t repeats);
// Repeats each position along an axis until that has `size`, as heads that share one are repeated.
tap_expr *tap_stretched(tap_expr *x, int axis, int64_t size);
// HTP has this only for floats, and its result has no encoding.
tap_expr *tap_padded(tap_expr *x, int axis, int64_t before, int64_t after, double filler);
// Pads to `size` in a tap_pad_mode that repeats elements.
tap_expr *tap_extended(tap_expr *x, int axis, int mode, int64_t before, int64_t size);
// Sets every position outside `begin` to `end - 1` to the one element of `filler`. The result has
// no encoding.
tap_expr *tap_filled_outside(tap_expr *x, int axis, int64_t begin, int64_t end, tap_expr *filler);

#endif
