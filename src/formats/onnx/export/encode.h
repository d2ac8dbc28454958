// Encoders for ONNX's smaller messages. They borrow what they are given.

#ifndef TAP_FORMATS_ONNX_EXPORT_ENCODE_H
#define TAP_FORMATS_ONNX_EXPORT_ENCODE_H

#include "formats/protobuf/message.h"
#include "ops/attribute.h"

// A TensorProto, which flattened is a .pb file. The tensor must be plain.
tap_message tap_encode_tensor(tap_arena *arena, const char *name, const tap_tensor *tensor);
// One whose elements are at `offset` in another file.
tap_message tap_encode_external_tensor(tap_arena *arena, const char *name, const tap_tensor *tensor,
                                       const char *location, size_t offset);
// A ValueInfoProto.
tap_message tap_encode_port(tap_arena *arena, const tap_port *port);
// A NodeProto with no attributes yet. `domain` is "" for ONNX's own.
tap_message tap_encode_node(tap_arena *arena, const char *name, const char *domain, const char *op,
                            tap_strings inputs, tap_strings outputs);

void tap_put_attribute(tap_message *node, const tap_attribute *attribute);
void tap_put_int_attribute(tap_message *node, const char *name, int64_t value);
// The attribute is a string of any bytes: those of `contents`, which is used up.
void tap_put_bytes_attribute(tap_message *node, const char *name, tap_message contents);
void tap_put_graph_attribute(tap_message *node, const char *name, tap_message graph);
void tap_put_string_attribute(tap_message *node, const char *name, const char *text);
void tap_put_metadata(tap_message *model, const char *key, const char *value);
void tap_put_opset(tap_message *model, const char *domain, int64_t version);

#endif
