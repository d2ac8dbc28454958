// Reads an ONNX file into a graph, as the user wrote it.

#ifndef TAP_ONNX_MODEL_H
#define TAP_ONNX_MODEL_H

#include "graph/graph.h"
#include "onnx/files.h"

typedef struct tap_onnx_model {
    tap_onnx_files files; // owns all the rest
    tap_graph *graph;
    tap_port *inputs; // one for each input of the graph
    tap_port *outputs;
    const tap_source **sources; // by index, those inside bodies included
    size_t source_count;
} tap_onnx_model;

// `model` starts zeroed and must not move. Close its files afterwards, even after a failure.
TAP_MUST_USE tap_status tap_onnx_load(const char *path, tap_onnx_model *model);

#endif
