// A model as its ONNX file has it.

#ifndef TAP_FORMATS_ONNX_MODEL_H
#define TAP_FORMATS_ONNX_MODEL_H

#include "formats/onnx/files.h"
#include "ops/prebuilt.h"

typedef struct tap_onnx_model {
    tap_onnx_files files; // owns all the rest
    tap_graph *graph;
    tap_port *inputs; // one for each input of the graph
    tap_port *outputs;
    const tap_source **sources; // by index, those inside bodies included
    size_t source_count;

    int64_t opset;
    int64_t newest_opset; // of the model and the functions that it calls

    tap_compiled *compiled; // NULL unless it has EPContext nodes
    // A file that tensortap compiled has a graph for each of its shapes, and the sources of the
    // model that it came from. Otherwise there is only `graph`, which is always the first.
    tap_graph **graphs;
    size_t graph_count;
} tap_onnx_model;

#endif
