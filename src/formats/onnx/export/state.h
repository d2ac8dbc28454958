// What the parts of the exporter share.

#ifndef TAP_FORMATS_ONNX_EXPORT_STATE_H
#define TAP_FORMATS_ONNX_EXPORT_STATE_H

#include "formats/onnx/export/encode.h"
#include "formats/onnx/export/names.h"
#include "formats/onnx/model.h"

// Start with only the first members set. It must not move once it is open.
typedef struct tap_exporter {
    const tap_onnx_model *source;
    bool records_origins; // in each node's metadata, as a compiled file needs

    tap_arena arena; // holds every message
    const tap_graph *graph;
    int64_t opset;
    tap_names names;
    bool has_own_ops;
    size_t graph_count;
    tap_map first_weights; // by name

    // These are for the graph being exported.
    tap_message initializers;
    tap_map given;      // the names that need no more initializer
    tap_map made_names; // of values that the graph lacks
    tap_map node_names;
} tap_exporter;

#endif
