// What the ops that move data share with each other and with backends. Nodes must be inferred.

#ifndef TAP_OPS_SHAPING_MOVEMENT_H
#define TAP_OPS_SHAPING_MOVEMENT_H

#include "ops/op.h"

typedef struct tap_transpose_params {
    tap_ints perm;
} tap_transpose_params;

// An axis of the node's first input, which may count from the end, counted from the start.
static inline int tap_input_axis(const tap_node *node, int64_t axis) {
    return tap_axis_from_start(axis, tap_input(node, 0)->shape.rank);
}

// For each axis of a Transpose's output, the axis of its input.
void tap_transpose_order(const tap_node *node, int order[TAP_MAX_RANK]);
// The input of a Transpose, indexed by the axes of its output.
tap_view tap_transpose_view(const tap_node *node);

// The axis of a Concat or Split, counted from the start.
int tap_joint_axis(const tap_node *node);

// Along each axis, `shape` elements from `starts`, `steps` apart.
typedef struct tap_slice {
    tap_shape shape;
    int64_t starts[TAP_MAX_RANK];
    int64_t steps[TAP_MAX_RANK];
} tap_slice;

tap_slice tap_whole_slice(const tap_shape *shape);
tap_slice tap_slice_of(const tap_node *node);
// The input of a Slice, indexed by the positions of its output.
tap_view tap_slice_view(const tap_node *node);

typedef enum tap_pad_mode {
    TAP_PAD_WITH_CONSTANT,
    TAP_PAD_BY_REFLECTION,
    TAP_PAD_WITH_EDGE,
    TAP_PAD_BY_WRAPPING
} tap_pad_mode;

// Negative pads crop first, and the rest then pad what is kept.
typedef struct tap_padding {
    int mode;
    tap_shape shape; // of the output
    tap_shape kept;
    int64_t cropped[TAP_MAX_RANK]; // from the start of each axis
    int64_t added[TAP_MAX_RANK];   // at the start of each axis
} tap_padding;

// Of a Pad or a CenterCropPad.
tap_padding tap_padding_of(const tap_node *node);
TAP_MUST_USE tap_status tap_evaluate_padding(const tap_node *node, tap_arena *scratch);
// The position in an axis of `size` whose elements a mode that repeats shows at `position`.
int64_t tap_padding_source(int mode, int64_t position, int64_t size);

// Of DepthToSpace and SpaceToDepth.
enum { TAP_DEPTH_FIRST, TAP_CHANNEL_FIRST };

typedef struct tap_depth_to_space_params {
    int64_t blocksize;
    int mode;
} tap_depth_to_space_params;

typedef struct tap_trilu_params {
    int64_t upper;
} tap_trilu_params;

// The axis of a OneHot's output that its indices select along.
int tap_one_hot_axis(const tap_node *node);

// The axis of a Gather, GatherElements or ScatterElements, counted from the start.
int tap_gather_axis(const tap_node *node);
// Turns an index that may count from the end into one that counts from the start.
TAP_MUST_USE tap_status tap_index_resolve(int64_t *index, int64_t size);
// The shape of `data`, with that of `indices` in place of `axis`.
TAP_MUST_USE tap_status tap_gathered_shape(const tap_shape *data, int axis,
                                           const tap_shape *indices, tap_shape *shape);
// Fills `y` with the slices of `x` along `axis` that `indices` list. These must be in range.
void tap_take(const tap_tensor *x, int axis, const int64_t *indices, size_t count,
              const tap_tensor *y);

// The one element that a ConstantOfShape repeats.
const tap_tensor *tap_fill_value(const tap_node *node);
// Sets every element of `y` to the first of `value`, converted as Cast does, or to 0 for NULL.
void tap_fill(const tap_tensor *y, const tap_tensor *value);

// The view that starts `steps` further along `axis`.
static inline tap_view tap_view_advance(tap_view view, int axis, int64_t steps) {
    view.offset += steps * view.strides[axis];
    return view;
}

typedef struct tap_tensor_scatter_params {
    int64_t axis;
    int mode; // 1 if the cache is circular
} tap_tensor_scatter_params;

typedef struct tap_reverse_sequence_params {
    int64_t batch_axis;
    int64_t time_axis;
} tap_reverse_sequence_params;

#endif
