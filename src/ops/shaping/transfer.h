// Ops that only move elements, described as strided copies. The description holds for tensors in
// either layout, and is what lets a backend merge such ops, or share memory in place of copying.

#ifndef TAP_OPS_SHAPING_TRANSFER_H
#define TAP_OPS_SHAPING_TRANSFER_H

#include "ops/op.h"

// Copies each position of `shape`. Of the views, only the offsets and strides count.
typedef struct tap_transfer {
    const tap_tensor *from;
    const tap_tensor *to;
    tap_shape shape;
    tap_view source;
    tap_view target;
} tap_transfer;

typedef struct tap_transfers {
    tap_transfer *at;
    size_t count;
} tap_transfers;

typedef struct tap_rearrange_params {
    tap_transfer transfer; // without tensors
    tap_shape result;
} tap_rearrange_params;

// What several moves have been merged into.
extern const tap_op tap_op_rearrange;

// Whether transfers can stand for an inferred node. The answer does not depend on storage.
bool tap_is_move(const tap_node *node);
// For a move, or any Concat or Split: transfers that write each element of its outputs once. They
// are simplified, and none is empty.
TAP_MUST_USE tap_status tap_list_transfers(const tap_node *node, tap_arena *arena,
                                           tap_transfers *list);

// Puts the axes in the order in which the target is stored, and merges those that it can. At least
// one is left.
tap_transfer tap_transfer_simplify(const tap_transfer *transfer);
// Whether a simplified transfer copies one stretch of whole bytes as it is.
bool tap_transfer_is_contiguous(const tap_transfer *transfer);
// Makes one transfer of two, where the first writes all of a tensor and the second reads the same
// memory. Returns false unless the second reads each element once, and their axes fit together.
bool tap_transfer_compose(const tap_transfer *first, const tap_transfer *second,
                          tap_transfer *both);

// Carries a transfer out plainly, converting as Cast does.
void tap_transfer_run(const tap_transfer *transfer);

// The transfer of a DepthToSpace or SpaceToDepth.
tap_transfer tap_block_transfer(const tap_node *node);

#endif
