// Attention's operands, seen as [batch, heads, tokens, width] however their tensors pack them.

#ifndef TAP_OPS_ATTENTION_HEADS_H
#define TAP_OPS_ATTENTION_HEADS_H

#include "ops/rules.h"

// A view that borrows its data. In a shape rule it has sizes and no data. Zeroed, it is absent.
typedef struct tap_heads {
    int64_t batch;
    int64_t count;
    int64_t tokens;
    int64_t width;
    tap_view view;
} tap_heads;

static inline bool tap_heads_exist(const tap_heads *heads) {
    return heads->view.dtype != 0;
}

static inline tap_shape tap_heads_shape(const tap_heads *heads) {
    return (tap_shape){4, {heads->batch, heads->count, heads->tokens, heads->width}};
}

// The shape [batch, tokens, heads * width].
static inline tap_shape tap_heads_merged_shape(const tap_heads *heads) {
    return (tap_shape){3, {heads->batch, heads->tokens, heads->count * heads->width}};
}

// A tensor of rank 4 as it is, or one of rank 3 with its last axis cut into `count` heads.
// NULL gives absent heads.
tap_heads tap_heads_of(const tap_tensor *tensor, int64_t count);
// The same for an input, refusing one that cannot be seen so.
TAP_MUST_USE tap_status tap_input_heads(const tap_node *node, size_t input, int64_t count,
                                        tap_heads *heads);
// One half of a tensor of shape [2, batch, heads, tokens, width].
tap_heads tap_heads_half(const tap_tensor *tensor, size_t half);
// Gives heads of known sizes new, zeroed doubles.
TAP_MUST_USE tap_status tap_heads_allocate(tap_heads *heads, tap_arena *arena);
// Replaces heads by a copy in doubles, which may be changed.
TAP_MUST_USE tap_status tap_heads_widen(tap_heads *heads, tap_arena *arena);

// Parts, each `count` long from `first`: some of the batch, of the heads, and of the tokens.
tap_heads tap_heads_batch(tap_heads heads, int64_t first, int64_t count);
tap_heads tap_heads_some(tap_heads heads, int64_t first, int64_t count);
tap_heads tap_heads_tokens(tap_heads heads, int64_t first, int64_t count);

// The elements of one token in one head.
tap_run tap_heads_row(const tap_heads *heads, int64_t batch, int64_t head, int64_t token);
// Copies all of `source` to the start of `target`, which is no smaller along any axis.
void tap_heads_copy(tap_heads source, tap_heads target);

#endif
