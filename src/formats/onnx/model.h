// A model as its ONNX file has it, or as a file in another format translates to ONNX.

#ifndef TAP_FORMATS_ONNX_MODEL_H
#define TAP_FORMATS_ONNX_MODEL_H

#include "formats/onnx/files.h"
#include "ops/prebuilt.h"

// A tensor of an MNN file, by whose number MNN's own dumps name it.
typedef struct tap_numbered_tensor {
    const char *name; // NULL if nothing gives it
    bool is_packed;   // as NC4HW4, and so dumped with its channels last
} tap_numbered_tensor;

// How ONNX that was made from a model in another format relates to that.
typedef struct tap_translation {
    tap_map origins; // by the name of each node: its one source, among the model's
    tap_map helpers; // by name: the tensors that the original lacks
} tap_translation;

typedef struct tap_onnx_model {
    tap_onnx_files files; // owns all the rest
    tap_bytes message;    // the main file if that is a ModelProto; otherwise empty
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

    // These are set only for MNN's files.
    bool resizes_inputs; // the sizes that the inputs declare are only defaults
    tap_numbered_tensor *numbered;
    size_t numbered_count;
    const tap_compilation *shape_sets; // of a precompiled one: the shapes of each of its graphs
} tap_onnx_model;

#endif
