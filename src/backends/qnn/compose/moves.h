// Steps of a chain that move elements. They take any rank, and add nothing where they would change
// nothing. Axes are those of the chain's shape.

#ifndef TAP_BACKENDS_QNN_COMPOSE_MOVES_H
#define TAP_BACKENDS_QNN_COMPOSE_MOVES_H

#include "backends/qnn/compose/axes.h"
#include "backends/qnn/compose/chain.h"

// A shape as HTP can work on it along one axis: past rank 4, those on each side are merged.
typedef struct tap_axis_form {
    tap_shape shape;
    int axis;
} tap_axis_form;

tap_axis_form tap_axis_form_of(const tap_shape *shape, int axis);

// A constant in `shape`, from numbers that need not outlive the call.
TAP_MUST_USE tap_status tap_qnn_integers(tap_qnn_builder *builder, const char *role,
                                         tap_shape shape, const int64_t *numbers,
                                         tap_value **value);

// Appends an op that is written for the form of `axis`, and leaves `size` positions along it.
TAP_MUST_USE tap_status tap_chain_add_along(tap_chain *chain, const tap_qnn_op *op, int axis,
                                            int64_t size);

// Axis i of the result is axis `order[i]`.
TAP_MUST_USE tap_status tap_chain_transpose(tap_chain *chain, const int *order);
// Between these two the chain has three axes, the last of which is `axis`. `whole` is its shape
// from before.
TAP_MUST_USE tap_status tap_chain_begin_lanes(tap_chain *chain, int axis);
TAP_MUST_USE tap_status tap_chain_end_lanes(tap_chain *chain, tap_shape whole, int axis);
// Keeps `count` positions from `start`, `step` apart. The step may be negative.
TAP_MUST_USE tap_status tap_chain_slice(tap_chain *chain, int axis, int64_t start, int64_t step,
                                        int64_t count);
// Takes the positions that `indices` holds, in one row. They must be in range.
TAP_MUST_USE tap_status tap_chain_gather(tap_chain *chain, int axis, tap_value *indices);
// The same, for positions that are known.
TAP_MUST_USE tap_status tap_chain_take(tap_chain *chain, int axis, const int64_t *positions,
                                       int64_t count);
// The positions that tap_chain_slice keeps, by a Gather.
TAP_MUST_USE tap_status tap_chain_take_every(tap_chain *chain, int axis, int64_t start,
                                             int64_t step, int64_t count);
TAP_MUST_USE tap_status tap_chain_tile(tap_chain *chain, int axis, int64_t repeats);
// HTP has this only for floats.
TAP_MUST_USE tap_status tap_chain_pad(tap_chain *chain, int axis, int64_t before, int64_t after,
                                      double filler);
// Pads to `size` in a tap_pad_mode that repeats elements.
TAP_MUST_USE tap_status tap_chain_extend(tap_chain *chain, int axis, int mode, int64_t before,
                                         int64_t size);
// Sets every position outside `begin` to `end - 1` to the one element of `filler`.
TAP_MUST_USE tap_status tap_chain_fill_outside(tap_chain *chain, int axis, int64_t begin,
                                               int64_t end, tap_value *filler);

#endif
