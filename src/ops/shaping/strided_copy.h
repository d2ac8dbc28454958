// Ops that only move elements, described as strided copies. The description holds for tensors in
// either layout, and is what lets a backend merge such ops, or share memory in place of copying.

#ifndef TAP_OPS_SHAPING_STRIDED_COPY_H
#define TAP_OPS_SHAPING_STRIDED_COPY_H

#include "ops/op.h"

// Copies each position of `shape`. Of the views, only the offsets and strides count.
typedef struct tap_strided_copy {
    const tap_tensor *from;
    const tap_tensor *to;
    tap_shape shape;
    tap_view source;
    tap_view target;
} tap_strided_copy;

typedef struct tap_strided_copies {
    tap_strided_copy *at;
    size_t count;
} tap_strided_copies;

typedef struct tap_rearrange_params {
    tap_strided_copy strided_copy; // without tensors
    tap_shape result;
} tap_rearrange_params;

// What several moves have been merged into.
extern const tap_op tap_op_rearrange;

// Whether strided copies can stand for an inferred node. The answer does not depend on storage.
bool tap_is_data_movement(const tap_node *node);
// For a move, or any Concat or Split: strided copies that write each element of its outputs once.
// They are simplified, and none is empty.
TAP_MUST_USE tap_status tap_list_strided_copies(const tap_node *node, tap_arena *arena,
                                                tap_strided_copies *list);

// Puts the axes in the order in which the target is stored, and merges those that it can. At least
// one is left.
tap_strided_copy tap_strided_copy_simplify(const tap_strided_copy *strided_copy);
// Whether a simplified strided copy copies one span of whole bytes as it is.
bool tap_strided_copy_is_contiguous(const tap_strided_copy *strided_copy);
// Makes one strided copy of two, where the first writes all of a tensor and the second reads the
// same memory. Returns false unless the second reads each element once, and their axes fit
// together.
bool tap_strided_copy_compose(const tap_strided_copy *first, const tap_strided_copy *second,
                              tap_strided_copy *both);

// Carries a strided copy out plainly, converting as Cast does.
void tap_strided_copy_run(const tap_strided_copy *strided_copy);

// The strided copy of a DepthToSpace or SpaceToDepth.
tap_strided_copy tap_depth_space_copy(const tap_node *node);

#endif
