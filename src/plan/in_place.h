// When an output of a graph may be written over one of its inputs, as a KV cache is.

#ifndef TAP_PLAN_IN_PLACE_H
#define TAP_PLAN_IN_PLACE_H

#include "ops/op.h"

// For each output, the input that its node updates, if nothing else reads that input's elements;
// otherwise NULL. The list is in the graph's arena.
TAP_MUST_USE tap_status tap_find_updated_inputs(const tap_graph *graph, const tap_value ***updated);

// Whether `tensor` is, in this run, exactly the memory of `input`, and holds no other input.
bool tap_is_only_input_in(const tap_graph *graph, const tap_value *input, const tap_tensor *tensor);

#endif
