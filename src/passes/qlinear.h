// Spells ONNX Runtime's QLinear ops as DequantizeLinear, a float op and QuantizeLinear.

#ifndef TAP_PASSES_QLINEAR_H
#define TAP_PASSES_QLINEAR_H

#include "rewrite/patch.h"

// An operand is these three values, of which the last may be NULL.
enum { TAP_CODES, TAP_SCALE, TAP_ZERO_POINT, TAP_CODE_PARTS };

// Adds a part of `root` that dequantises one of its operands. Several scales lie along `axis`,
// which is from -1 to 1.
TAP_MUST_USE tap_status tap_add_dequantize(const tap_rewriter *rewriter, tap_node *root,
                                           size_t operand, int axis,
                                           tap_value *const parts[TAP_CODE_PARTS],
                                           tap_value **real_values);
// Turns `root` into the QuantizeLinear of its real values, which take the place of the codes.
// Without shapes, there must be a zero point.
TAP_MUST_USE tap_status tap_patch_quantize(const tap_rewriter *rewriter, tap_node *root,
                                           tap_value *const parts[TAP_CODE_PARTS]);

// Whether every input that is known to be a float is a float32.
bool tap_has_float32_scales(const tap_node *node);
// For a node that tap_is_qlinear accepts. `rank` is that of a channels-last operand.
TAP_MUST_USE tap_status tap_unfold_qlinear(const tap_rewriter *rewriter, tap_node *node, int rank);

#endif
