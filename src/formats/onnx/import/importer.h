// Builds graphs from GraphProto messages.

#ifndef TAP_FORMATS_ONNX_IMPORT_IMPORTER_H
#define TAP_FORMATS_ONNX_IMPORT_IMPORTER_H

#include "formats/onnx/compiled/record.h"
#include "formats/onnx/import/function.h"
#include "formats/onnx/import/proto.h"
#include "formats/onnx/import/scope.h"
#include "formats/onnx/model.h"

typedef struct tap_importer {
    tap_onnx_model *model;
    int64_t ir_version;
    tap_functions functions;
    size_t node_count; // so far, in the graph below
    tap_bytes graph;   // the main GraphProto being imported
    tap_map borrowed;  // tensors by name: a builder's, or those of a compiled file's first variant
    const tap_translation *translation; // or NULL
    // These are set only for a file that tensortap compiled.
    tap_compiled_record record;
    const tap_variant *variant; // being imported
} tap_importer;

// Adds the importer's graph to its model's.
TAP_MUST_USE tap_status tap_import_main_graph(tap_importer *importer, tap_port **inputs,
                                              tap_port **outputs);

// The parts of the work call each other, because nodes may have bodies or call functions.

// `scope` has its outer scope, path, depth, opset and arguments set, and gains the rest.
TAP_MUST_USE tap_status tap_import_body(tap_importer *importer, tap_bytes message,
                                        tap_scope *scope);
// Adds the nodes in this field of the message, which may be in any order, to the scope's graph.
TAP_MUST_USE tap_status tap_import_nodes(tap_importer *importer, tap_scope *scope,
                                         tap_bytes message, uint32_t field);
// Adds a function's nodes in place of `call`, which has the name, inputs and outputs of the
// NodeProto in `message`.
TAP_MUST_USE tap_status tap_import_call(tap_importer *importer, const tap_scope *scope,
                                        tap_function *function, tap_bytes message,
                                        const tap_node *call);

// Adds an Identity that stands for none of the user's nodes.
TAP_MUST_USE tap_status tap_import_copy(tap_graph *graph, tap_value *source, tap_value *target);

// Compiled files.

// Reads an EPContext node's op, parameters and origin, and may change the tensors that it names.
TAP_MUST_USE tap_status tap_import_context(tap_importer *importer, const tap_scope *scope,
                                           tap_bytes message, tap_node_proto *proto,
                                           tap_node *node);
// An unclaimed output of an EPContext node that is a copy of the named tensor, or NULL.
tap_value *tap_take_prebuilt_copy(const tap_graph *graph, const char *name);
// Gives producers to the initializers that stand for shape arithmetic.
TAP_MUST_USE tap_status tap_import_known(const tap_importer *importer, tap_scope *scope);
// Lists the shapes and values of each variant's `ports`, and leaves in the model's inputs what they
// share.
TAP_MUST_USE tap_status tap_merge_inputs(tap_importer *importer, tap_port *const *ports);

#endif
