// Takes the quantising out of single tensors of a QDQ graph whose constants are folded.

#ifndef TAP_PASSES_WIDEN_H
#define TAP_PASSES_WIDEN_H

#include "ops/op.h"

// What a QuantizeLinear and the DequantizeLinear after it do to a tensor.
typedef struct tap_pair {
    const tap_value *real_values; // before quantising
    double step;
    double low;
    double high;
} tap_pair;

// False unless the node ends such a pair, with one constant scale and zero point for both.
bool tap_read_pair(const tap_node *node, tap_pair *pair);

// Turns the node that ends a pair into a Clip of the float values to the pair's range times
// `factor`.
TAP_MUST_USE tap_status tap_widen_pair(tap_graph *graph, tap_node *node, double factor);
// Makes the result of a node that dequantises a weight a constant, with a copy of `values`.
TAP_MUST_USE tap_status tap_widen_weight(tap_graph *graph, tap_node *node,
                                         const tap_tensor *values);

#endif
