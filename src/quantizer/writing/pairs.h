// Puts QuantizeLinear and DequantizeLinear nodes into a graph.

#ifndef TAP_QUANTIZER_WRITING_PAIRS_H
#define TAP_QUANTIZER_WRITING_PAIRS_H

#include "graph/graph.h"

// The operands of such nodes, but for the first. Both tensors are plain, and of one shape.
typedef struct tap_linear_encoding {
    tap_tensor scales;
    tap_tensor zero_points; // in the type of the codes
    int64_t axis;
    int64_t block_size;
} tap_linear_encoding;

// Gives it zeroed tensors in the graph's arena.
TAP_MUST_USE tap_status tap_allocate_encoding(tap_graph *graph, tap_dtype codes, tap_shape shape,
                                              tap_linear_encoding *encoding);
// For the type, scale and zero point of a storage.
TAP_MUST_USE tap_status tap_single_encoding(tap_graph *graph, const tap_storage *storage,
                                            tap_linear_encoding *encoding);

// Adds a pair in front of `before`, or at the end. If `x` is an output of the graph it becomes the
// pair's result, and its producer writes another value.
TAP_MUST_USE tap_status tap_add_pair(tap_graph *graph, tap_value *x,
                                     const tap_linear_encoding *encoding, tap_node *before,
                                     tap_value **result);
// Has a node read these codes, dequantised, in place of a constant. If `codes` is NULL, they are
// the nearest to that constant.
TAP_MUST_USE tap_status tap_read_codes(tap_graph *graph, tap_node *node, size_t input,
                                       const tap_linear_encoding *encoding, void *codes);

#endif
