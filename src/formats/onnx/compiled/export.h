// Writes a compiled file: the user's model, with EPContext nodes in place of what was built.

#ifndef TAP_FORMATS_ONNX_COMPILED_EXPORT_H
#define TAP_FORMATS_ONNX_COMPILED_EXPORT_H

#include "formats/onnx/model.h"

// `graph` is the one that the variants were planned from. The file appears whole or not at all.
TAP_MUST_USE tap_status tap_write_compiled(const tap_onnx_model *source, const tap_graph *graph,
                                           const tap_compiled *compiled, const char *path);

#endif
