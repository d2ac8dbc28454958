// What the families of element-wise lowerings share.

#ifndef TAP_BACKENDS_QNN_LOWER_POINTWISE_H
#define TAP_BACKENDS_QNN_LOWER_POINTWISE_H

#include "backends/qnn/builder/algebra.h"
#include "backends/qnn/lower/lowering.h"
#include "ops/elementwise/unary.h"

// In a lowering: the node works at any rank and in either layout, which its inputs share.
#define TAP_POINTWISE .layout = {.inputs = TAP_EVERY_INPUT}, .takes_any_rank = true

// `op` is one that a recurrent op may name as an activation.
tap_expr *tap_activated(const tap_op *op, const tap_activation_params *p, tap_expr *x);

// Lowers a node to the QNN op `self->type` of its first input.
TAP_MUST_USE tap_status tap_lower_unary(tap_qnn_builder *b, const tap_lowering *self);

#endif
