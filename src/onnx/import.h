// Builds graphs from GraphProto messages.

#ifndef TAP_ONNX_IMPORT_H
#define TAP_ONNX_IMPORT_H

#include "onnx/function.h"
#include "onnx/model.h"
#include "onnx/proto.h"
#include "onnx/scope.h"

typedef struct tap_importer {
    tap_onnx_model *model;
    int64_t ir_version;
    tap_functions functions;
    size_t inlined_count; // of nodes
} tap_importer;

// Fills in the importer's model.
TAP_MUST_USE tap_status tap_import_main_graph(tap_importer *importer, tap_bytes message,
                                              int64_t opset);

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

#endif
