// Our ops mean a little more than ONNX's, so that they can stand for older opsets and for fused
// patterns. This writes such nodes with the standard's own ops and attributes.

#ifndef TAP_FORMATS_ONNX_EXPORT_STANDARD_FORM_H
#define TAP_FORMATS_ONNX_EXPORT_STANDARD_FORM_H

#include "formats/onnx/export/emit.h"

// `inputs` has the names of the node's own inputs, and may be changed. `bodies` has its graph
// attributes.
void tap_emit_in_standard_form(const tap_emitter *emitter, const char **inputs, size_t count,
                               tap_message bodies);

#endif
