// What the translation of one file shares.

#ifndef TAP_FORMATS_MNN_IMPORTER_H
#define TAP_FORMATS_MNN_IMPORTER_H

#include "formats/flatbuffer/table.h"
#include "formats/mnn/emitter.h"

typedef struct tap_mnn_importer {
    tap_onnx_model *model;
    tap_mnn_emitter emitter;
    tap_flatbuffer file;
    tap_map subgraphs; // their tables, by name
    tap_map op_names;
    size_t depth; // of the subgraph being translated
    size_t work;  // the ops and tensors so far, counting a subgraph's at each use
} tap_mnn_importer;

#endif
