// Reads a model in MNN's format, by translating each of its ops into ONNX nodes.

#ifndef TAP_FORMATS_MNN_LOAD_H
#define TAP_FORMATS_MNN_LOAD_H

#include "formats/onnx/model.h"

// The format has no magic number, so this goes by the form of the file's start.
bool tap_is_mnn(tap_bytes file);

// As tap_read_model.
TAP_MUST_USE tap_status tap_mnn_read(tap_onnx_model *model);

#endif
