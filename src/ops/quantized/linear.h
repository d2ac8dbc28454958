// Recognising QuantizeLinear and DequantizeLinear, which each have two spellings.

#ifndef TAP_OPS_QUANTIZED_LINEAR_H
#define TAP_OPS_QUANTIZED_LINEAR_H

#include "ops/quantized/quantization.h"

static inline bool tap_is_quantize(const tap_node *node) {
    return node->op == &tap_op_quantize_linear || node->op == &tap_op_ms_quantize_linear;
}

// Whether a dequantising node's zero points may lie between codes, which no integer kernel allows.
static inline bool tap_has_real_zero_points(const tap_node *node) {
    return node->op == &tap_op_dequantize_affine;
}

static inline bool tap_is_dequantize(const tap_node *node) {
    return node->op == &tap_op_dequantize_linear || node->op == &tap_op_ms_dequantize_linear ||
           tap_has_real_zero_points(node);
}

// Whether there is a node, and it is either.
static inline bool tap_is_qdq(const tap_node *node) {
    return node && (tap_is_quantize(node) || tap_is_dequantize(node));
}

// Codes that are small floats suit no integer kernel and no encoding. If a node's are, this gives
// it an op that means the same, but that the tests above do not take and that may be folded.
void tap_mark_float_codes(tap_node *node);

// Whether such a node has one constant scale, and at most one constant zero point.
static inline bool tap_has_one_encoding(const tap_node *node) {
    const tap_tensor *zero_point = tap_optional_input(node, 2);
    return tap_inputs_are_constant(node, 1) && tap_tensor_count(tap_input(node, 1)) == 1 &&
           (!zero_point || tap_tensor_count(zero_point) == 1) && !tap_has_real_zero_points(node);
}

// Whether a value is a quantised weight: constant in all but name, since it is never folded.
static inline bool tap_is_dequantized_constant(const tap_value *value) {
    return value && value->producer && tap_is_dequantize(value->producer) &&
           tap_inputs_are_constant(value->producer, 0);
}

#endif
