// How the model's tensors depend on one another, by name.

#ifndef TAP_DEBUG_REPLAY_GRAPH_INDEX_H
#define TAP_DEBUG_REPLAY_GRAPH_INDEX_H

#include "ops/op.h"
#include "session/trace.h"

// Whether a node does more than rename, reshape or encode its input.
bool tap_computes(const tap_node *node);
// Whether it is a convolution or a matrix product, of which a backend's layer has one at most.
bool tap_is_product(const tap_node *node);

// The fixed-point form that a DequantizeLinear gives its result; its scale is 0 if there is none.
tap_storage tap_encoding_of(const tap_node *node);

// Starts zeroed.
typedef struct tap_graph_index {
    tap_arena arena;
    tap_map values;        // those of the graph as written, bodies included
    tap_map fixed;         // the names of those that follow from constants and shapes alone
    tap_map scores;        // the names of those that an ArgMax, ArgMin or TopK chooses among
    size_t quantized_bits; // the fewest that any activation is quantised to; 0 if none is
} tap_graph_index;

TAP_MUST_USE tap_status tap_graph_index_build(const tap_model *model, tap_graph_index *graph_index);
void tap_graph_index_release(tap_graph_index *graph_index);

// The nodes that lead to one tensor from the nearest that a trace holds: a layer, as far as the
// trace can tell.
typedef struct tap_layer_nodes {
    const tap_node **nodes; // in an order that can be run; none that only compute fixed values
    size_t node_count;
    const tap_value **inputs; // traced tensors, and inputs of the model or of a body
    size_t input_count;
} tap_layer_nodes;

// There are no nodes if the model has no such tensor.
TAP_MUST_USE tap_status tap_find_layer_nodes(const tap_graph_index *graph_index,
                                             const tap_trace *trace, const char *name,
                                             tap_arena *arena, tap_layer_nodes *layer_nodes);

// The ArgMax, ArgMin or TopK whose indices a tensor holds, perhaps cast or reshaped; or NULL.
const tap_node *tap_find_chooser(const tap_graph_index *graph_index, const char *name);

#endif
