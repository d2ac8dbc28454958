// Reads an ONNX file into a graph, as the user wrote it.

#ifndef TAP_FORMATS_ONNX_IMPORT_LOAD_H
#define TAP_FORMATS_ONNX_IMPORT_LOAD_H

#include "formats/onnx/model.h"

// `model` starts zeroed and must not move. Close its files afterwards, even after a failure.
TAP_MUST_USE tap_status tap_onnx_load(const char *path, tap_onnx_model *model);
// The same for a model whose files have been given their contents.
TAP_MUST_USE tap_status tap_onnx_read(tap_onnx_model *model);

#endif
