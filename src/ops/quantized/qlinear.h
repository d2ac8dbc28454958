// ONNX Runtime's QLinear ops. Each dequantises its operands, has a float op do the work, and
// quantises the result. An operand is three inputs: its codes, its scale and its zero point.

#ifndef TAP_OPS_QUANTIZED_QLINEAR_H
#define TAP_OPS_QUANTIZED_QLINEAR_H

#include "ops/delegate.h"

bool tap_is_qlinear(const tap_node *node);
// Whether its operand and its result have their channels last, unlike the float op's.
bool tap_qlinear_is_channels_last(const tap_node *node);

// The float op, on operands that have no data yet.
TAP_MUST_USE tap_status tap_qlinear_delegate(const tap_node *node, tap_arena *arena,
                                             tap_delegate *delegate);
size_t tap_qlinear_codes_input(const tap_node *node, size_t operand);
// The result's, which its zero point follows.
size_t tap_qlinear_scale_input(const tap_node *node);

#endif
