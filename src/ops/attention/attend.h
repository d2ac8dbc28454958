// The plain evaluation of attention.

#ifndef TAP_OPS_ATTENTION_ATTEND_H
#define TAP_OPS_ATTENTION_ATTEND_H

#include "ops/attention/description.h"

// Fills the outputs of a node that `a` describes, using `a` up.
TAP_MUST_USE tap_status tap_attend(const tap_node *node, tap_attention *a, tap_arena *scratch);
// The `evaluate` of an op whose form says all.
TAP_MUST_USE tap_status tap_evaluate_attention(const tap_node *node, tap_arena *scratch);

#endif
