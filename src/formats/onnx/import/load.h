// Reads an ONNX file into a graph, as the user wrote it.

#ifndef TAP_FORMATS_ONNX_IMPORT_LOAD_H
#define TAP_FORMATS_ONNX_IMPORT_LOAD_H

#include "formats/onnx/model.h"

// Whether the file starts as an ONNX model does.
bool tap_is_onnx(tap_bytes file);

// As tap_read_model.
TAP_MUST_USE tap_status tap_onnx_read(tap_onnx_model *model);

// Adds a graph from contents other than the model's own. Of those, only the borrowed tensors' data
// need last.
TAP_MUST_USE tap_status tap_onnx_read_translated(tap_onnx_model *model,
                                                 const tap_onnx_contents *contents,
                                                 const tap_translation *translation);

#endif
