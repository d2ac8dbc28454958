// Copies the user's nodes into another file, byte for byte except where they lean on the old one:
// external data is brought in, and a node from a function gets its caller's names and attributes.

#ifndef TAP_FORMATS_ONNX_EXPORT_COPY_H
#define TAP_FORMATS_ONNX_EXPORT_COPY_H

#include "formats/onnx/model.h"
#include "formats/protobuf/message.h"

// `files` has the folder of the model, and holds the results.
TAP_MUST_USE tap_status tap_copy_node(tap_onnx_files *files, const tap_written_node *node,
                                      tap_message *copy);
TAP_MUST_USE tap_status tap_copy_function(tap_onnx_files *files, tap_bytes function,
                                          tap_message *copy);

#endif
