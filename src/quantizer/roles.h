// What becomes of each op in a quantised graph.

#ifndef TAP_QUANTIZER_ROLES_H
#define TAP_QUANTIZER_ROLES_H

#include "quantizer/scheme_types.h"

// Sets each role, and each node's placement constraint.
TAP_MUST_USE tap_status tap_assign_roles(tap_graph *graph, const tap_sighting *sightings,
                                         tap_scheme_node *nodes);
// Whether a node with a width takes this input in an encoding. A layer's weights have their own.
bool tap_is_quantized_operand(const tap_node *node, size_t input);
// Whether its results are its input, or parts of that, in another arrangement.
bool tap_takes_no_memory(const tap_node *node);
// By value id: the only use of each, if that is a node; in the graph's arena. NULL without memory.
const tap_node **tap_find_sole_readers(const tap_graph *graph);

// Whether a node is a Conv, ConvTranspose or Gemm whose weights are quantised by channel.
bool tap_is_layer(const tap_node *node);
// Whether it is a LayerNormalization that was fused, and would be written as its parts.
static inline bool tap_is_spelled_out_norm(const tap_node *node) {
    return node->op == &tap_op_layer_norm && (node->origin.count > 1 || !tap_input_value(node, 1));
}
// Whether it picks among the elements of its first input.
bool tap_only_moves(const tap_node *node);

#endif
