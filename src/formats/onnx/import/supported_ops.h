// Looks over a model's ops before anything else is read, so that no other fault can hide the list
// of those that are lacking.

#ifndef TAP_FORMATS_ONNX_IMPORT_SUPPORTED_OPS_H
#define TAP_FORMATS_ONNX_IMPORT_SUPPORTED_OPS_H

#include "formats/onnx/import/function.h"

// Refuses a GraphProto that needs ops that there are not, in any body or function that it reaches.
TAP_MUST_USE tap_status tap_check_ops_are_supported(tap_bytes graph,
                                                    const tap_functions *functions);

#endif
