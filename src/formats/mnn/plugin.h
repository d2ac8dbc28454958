// The files that MNN2QNNModel writes: inputs, and one Plugin op that names a QNN context binary.

#ifndef TAP_FORMATS_MNN_PLUGIN_H
#define TAP_FORMATS_MNN_PLUGIN_H

#include "formats/mnn/graph.h"

bool tap_mnn_is_precompiled(tap_mnn_importer *importer, const tap_mnn_graph *graph);
// Gives the model a graph of one EPContext node for each set of shapes.
TAP_MUST_USE tap_status tap_mnn_read_precompiled(tap_mnn_importer *importer,
                                                 const tap_mnn_graph *graph);

#endif
