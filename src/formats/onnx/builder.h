// The builder behind the public handle. It writes ONNX as it goes, so a built model is checked,
// upgraded and debugged by the same code as one from a file.

#ifndef TAP_FORMATS_ONNX_BUILDER_H
#define TAP_FORMATS_ONNX_BUILDER_H

#include "formats/onnx/model.h"

// As tap_onnx_load. The model borrows nothing from the builder but what that has borrowed.
TAP_MUST_USE tap_status tap_onnx_build(const tap_builder *builder, tap_onnx_model *model);

#endif
