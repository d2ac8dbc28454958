// Sequences and optionals whose structure only running tells. Each is a list of bytes that holds
// its items whole, so that a Loop can carry it and an If can give it like any tensor.

#ifndef TAP_OPS_CONTAINERS_CONTAINER_H
#define TAP_OPS_CONTAINERS_CONTAINER_H

#include "ops/op.h"

typedef enum tap_container_kind { TAP_PLAIN_TENSOR, TAP_SEQUENCE, TAP_OPTIONAL } tap_container_kind;

// It borrows its elements.
typedef struct tap_item {
    tap_shape shape;
    tap_view view;
} tap_item;

typedef struct tap_container {
    tap_container_kind kind;
    tap_item *items;
    size_t count;
} tap_container;

// The parameters of SplitToSequence and ConcatFromSequence.
typedef struct tap_sequence_params {
    int64_t axis;
    int64_t keepdims;
    int64_t new_axis;
} tap_sequence_params;

static inline tap_item tap_item_of(const tap_tensor *tensor) {
    return (tap_item){tensor->shape, tap_tensor_view(tensor)};
}

// Any other tensor gives the kind TAP_PLAIN_TENSOR, and no items.
TAP_MUST_USE tap_status tap_container_read(const tap_tensor *bytes, tap_arena *arena,
                                           tap_container *container);
size_t tap_container_size(const tap_container *container);
// `bytes` has that size.
void tap_container_write(const tap_container *container, const tap_tensor *bytes);

// Whether a node's result is a sequence or an optional, whatever its inputs are.
bool tap_gives_container(const tap_node *node);

#endif
