// Readers for ONNX's smaller messages. What they give lives in the files' arena or mappings.

#ifndef TAP_FORMATS_ONNX_IMPORT_PROTO_H
#define TAP_FORMATS_ONNX_IMPORT_PROTO_H

#include "formats/onnx/files.h"
#include "ops/attribute.h"

typedef struct tap_body_proto {
    const char *name; // of the attribute
    tap_bytes graph;
} tap_body_proto;

typedef struct tap_node_proto {
    const char *name;
    const char *op;
    const char *domain;   // "" for ONNX's own
    const char *overload; // chooses among functions of one name
    const char *module;   // as in tap_source
    const char **inputs;
    const char **outputs;
    size_t input_count; // without empty names at the end
    size_t output_count;
    tap_attribute *attributes;
    size_t attribute_count;
    tap_body_proto *bodies;
    size_t body_count;
} tap_node_proto;

// The attributes of one call to a function, which the function's nodes may refer to.
typedef struct tap_arguments {
    tap_map by_name; // of tap_bytes, each an AttributeProto
} tap_arguments;

// A TensorProto. Raw and external data stay in their mapping unless they are small.
TAP_MUST_USE tap_status tap_read_tensor_proto(tap_onnx_files *files, tap_bytes message,
                                              const char **name, tap_tensor *tensor);
// A shape that is a list of numbers in this field of the message.
TAP_MUST_USE tap_status tap_read_dims(tap_bytes message, uint32_t field, tap_arena *arena,
                                      tap_shape *shape);
// A ValueInfoProto.
TAP_MUST_USE tap_status tap_read_port_proto(tap_onnx_files *files, tap_bytes message,
                                            tap_port *port);
// Whether that is of a sequence or an optional, for which the port has no type or shape.
bool tap_declares_container(tap_bytes message);
// A NodeProto, all but its attributes and bodies.
TAP_MUST_USE tap_status tap_read_node_proto(tap_arena *arena, tap_bytes message,
                                            tap_node_proto *node);
// The name that tap_source describes, after `path`. NULL if memory runs out.
const char *tap_node_proto_name(tap_arena *arena, const tap_node_proto *node, const char *path,
                                bool shares_name);
// The attributes and bodies of a NodeProto. `arguments` is NULL outside a function.
TAP_MUST_USE tap_status tap_read_attribute_protos(tap_onnx_files *files, tap_bytes message,
                                                  const tap_arguments *arguments,
                                                  tap_node_proto *node);
// The AttributeProto of this name in a NodeProto; without data if there is none.
tap_bytes tap_find_attribute(tap_bytes node, const char *name);
// Takes the next body from the front of `rest`, which starts as a NodeProto.
bool tap_next_body(tap_bytes *rest, tap_bytes *graph);

// Enters an AttributeProto, in place of any earlier one of its name. If it refers to one of
// `outer`, that is entered instead.
TAP_MUST_USE tap_status tap_add_argument(tap_arena *arena, tap_bytes attribute,
                                         const tap_arguments *outer, tap_arguments *arguments);
// The same for each attribute of a NodeProto.
TAP_MUST_USE tap_status tap_add_arguments(tap_arena *arena, tap_bytes message,
                                          const tap_arguments *outer, tap_arguments *arguments);

// Sets `opset` to the version of ONNX's own domain, if the OperatorSetIdProto entries in this
// field of the message name one.
TAP_MUST_USE tap_status tap_read_opset(tap_arena *arena, tap_bytes message, uint32_t field,
                                       int64_t *opset);

// ONNX's own domain has two spellings; this gives "" for both.
const char *tap_onnx_domain(const char *spelling);

#endif
