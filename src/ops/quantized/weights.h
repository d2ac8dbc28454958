// The weights of a product as blocks: those that the model stores so, and those that are rounded.

#ifndef TAP_OPS_QUANTIZED_WEIGHTS_H
#define TAP_OPS_QUANTIZED_WEIGHTS_H

#include "ops/op.h"
#include "quant/rounding.h"

// Returns false unless the node is a MatMulNBits, or a TiledMatMul whose format has blocks.
bool tap_stored_blocks(const tap_node *node, tap_block_matrix *blocks);

// Whether a backend with this scheme rounds input 1 of the node to `dtype`, which may be
// TAP_DTYPE_NONE. The weights are a constant or the DequantizeLinear of one, and no other value
// needs a shape. If so, sets how the sums read them.
bool tap_rounds_weights(const tap_node *node, const tap_weight_scheme *scheme, tap_dtype dtype,
                        tap_weight_view *view);

// Marks the matrices in which one weight so dwarfs the rest of its sum that a scale for it would
// round those to nothing. They are not rounded to int8.
void tap_mark_outliers(tap_graph *graph, tap_dtype dtype);

// Gives the real numbers of a constant, or of a dequantised constant in `arena`.
TAP_MUST_USE tap_status tap_real_weights(const tap_value *weights, tap_arena *arena,
                                         tap_tensor *real_values);

#endif
