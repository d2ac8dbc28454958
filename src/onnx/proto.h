// Readers for ONNX's smaller messages. What they give lives in the files' arena or mappings.

#ifndef TAP_ONNX_PROTO_H
#define TAP_ONNX_PROTO_H

#include "onnx/files.h"
#include "ops/attribute.h"

typedef struct tap_body_proto {
    const char *name; // of the attribute
    tap_bytes graph;
} tap_body_proto;

typedef struct tap_node_proto {
    const char *name;
    const char *op;
    const char *domain; // "" for ONNX's own
    const char **inputs;
    const char **outputs;
    size_t input_count; // without empty names at the end
    size_t output_count;
    tap_attribute *attributes;
    size_t attribute_count;
    tap_body_proto *bodies;
    size_t body_count;
} tap_node_proto;

// A TensorProto. Raw and external data stay in their mapping unless they are small.
TAP_MUST_USE tap_status tap_read_tensor_proto(tap_onnx_files *files, tap_bytes message,
                                              const char **name, tap_tensor *tensor);
// A ValueInfoProto.
TAP_MUST_USE tap_status tap_read_port_proto(tap_onnx_files *files, tap_bytes message,
                                            tap_port *port);
// A NodeProto, all but its attributes and bodies.
TAP_MUST_USE tap_status tap_read_node_proto(tap_onnx_files *files, tap_bytes message,
                                            tap_node_proto *node);
// The attributes and bodies of a NodeProto.
TAP_MUST_USE tap_status tap_read_attribute_protos(tap_onnx_files *files, tap_bytes message,
                                                  tap_node_proto *node);

// ONNX's own domain has two spellings; this gives "" for both.
const char *tap_onnx_domain(const char *spelling);

#endif
