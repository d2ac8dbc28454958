// Reads an ONNX file into a graph, as the user wrote it.

#ifndef TAP_FORMATS_ONNX_MODEL_H
#define TAP_FORMATS_ONNX_MODEL_H

#include "formats/onnx/files.h"
#include "ops/prebuilt.h"

// A node of the main graph, or of a function inlined there, as the file has it.
typedef struct tap_written_node {
    const char *name;
    tap_bytes message; // a NodeProto; empty for an Identity that inlining needed
    int64_t opset;
    tap_map names;     // the value for each name that the message may use
    tap_map arguments; // of the function that it is in
    tap_value **reads; // by the node or by its bodies
    size_t read_count;
    tap_value *const *outputs;
    size_t output_count;
} tap_written_node;

typedef struct tap_onnx_model {
    tap_onnx_files files; // owns all the rest
    tap_graph *graph;
    tap_port *inputs; // one for each input of the graph
    tap_port *outputs;
    const tap_source **sources; // by index, those inside bodies included
    size_t source_count;

    // For writing parts of the model out again.
    int64_t opset;
    const tap_written_node **written;
    size_t written_count;
    tap_feed *weights; // the main graph's initializers and Constants
    size_t weight_count;

    tap_compiled *compiled; // NULL unless it has EPContext nodes
    // A file that tensortap compiled has a graph for each of its shapes, and the sources of the
    // model that it came from. Otherwise there is only `graph`, which is always the first.
    tap_graph **graphs;
    size_t graph_count;
} tap_onnx_model;

// `model` starts zeroed and must not move. Close its files afterwards, even after a failure.
TAP_MUST_USE tap_status tap_onnx_load(const char *path, tap_onnx_model *model);
// The same for a model whose files have been given their contents.
TAP_MUST_USE tap_status tap_onnx_read(tap_onnx_model *model);

#endif
