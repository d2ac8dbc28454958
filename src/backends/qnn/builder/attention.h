// The steps that the attention ops share. Heads are [batch, heads, tokens, width].

#ifndef TAP_BACKENDS_QNN_BUILDER_ATTENTION_H
#define TAP_BACKENDS_QNN_BUILDER_ATTENTION_H

#include "backends/qnn/builder/along.h"
#include "ops/attention/description.h"

enum { TAP_HEADS = 1, TAP_TOKENS, TAP_WIDTH };

// Takes `heads` from the tensor that they are a view of, which may hold others beside them.
tap_expr *tap_split_heads(tap_expr *x, const tap_heads *heads);
// Makes heads the node's output 0, whichever of its two forms that has.
TAP_MUST_USE tap_status tap_emit_heads(tap_expr *heads);

// `heads` after those of the cache `past`, which may be NULL or empty.
tap_expr *tap_after_past(tap_expr *past, tap_expr *heads);

// Turns each token by the angles in the row of the tables that `positions` names, which is
// [batch or 1, tokens or 1]. If that is NULL, the tables have a row for each token.
tap_expr *tap_rotated(tap_expr *heads, const tap_rotation *rotation, tap_expr *positions);

// All but the first three may be NULL, and broadcast to the scores.
typedef struct tap_attention_operands {
    tap_expr *queries;
    tap_expr *keys; // the past included
    tap_expr *values;
    tap_expr *positions; // of the queries among the keys; by default they follow the past
    tap_expr *lengths;   // how many keys are real
    tap_expr *mask;      // as a tap_attention's, in which minus infinity hides a key
    tap_expr *bias;      // added to the scores, and hides none
    tap_expr *sinks;
} tap_attention_operands;

// For a lowering that drops empty inputs: it takes an empty past, but needs new tokens.
const char *tap_refuses_attention(const tap_node *node);
// Emits the node's output 0, and its scores as output 3 if it has that.
TAP_MUST_USE tap_status tap_emit_attention(const tap_attention *a, const tap_attention_operands *o);

#endif
