// Cuts some nodes out of the model, together with the values that reached them in a run.

#ifndef TAP_DEBUG_REPRODUCER_SUBGRAPH_H
#define TAP_DEBUG_REPRODUCER_SUBGRAPH_H

#include "debug/context.h"
#include "os/mapping.h"

typedef struct tap_value_list {
    const tap_value **at;
    size_t count;
} tap_value_list;

// The run that gives a subgraph its values.
typedef struct tap_captured_run {
    const tap_debug_context *context;
    const tap_trace *trace;
    const tap_sample *sample;
    tap_trace computed; // shape arithmetic, which no run taps
} tap_captured_run;

typedef struct tap_subgraph {
    tap_feed *inputs; // plain, as are the constants
    size_t input_count;
    tap_feed *constants; // in place of shape arithmetic
    size_t constant_count;
    tap_value_list results;
    tap_value_list edges; // the inputs that have a node before them
    tap_value_list fixed; // what its nodes compute from constants and shapes alone
    bool reads_shapes;
} tap_subgraph;

// Takes the nodes that lead to `results` from the nearest tensors that the captured run has, and on
// through those in `opened`. A quantised input keeps its QuantizeLinear and DequantizeLinear.
TAP_MUST_USE tap_status tap_extract_subgraph(const tap_captured_run *captured,
                                             tap_value_list results, tap_value_list opened,
                                             tap_arena *arena, tap_subgraph *subgraph);

// The value after the QuantizeLinear and DequantizeLinear that follow this one, or itself.
const tap_value *tap_after_quantization(const tap_model *model, const tap_value *value);

// Gives an ONNX file in `arena`. `outputs` holds tensors of the results' types and shapes, in
// order; with NULL, those are left undeclared.
TAP_MUST_USE tap_status tap_write_subgraph(const tap_model *model, const tap_subgraph *subgraph,
                                           const tap_trace *outputs, tap_arena *arena,
                                           tap_bytes *file);

#endif
