// Builds graphs from GraphProto messages.

#ifndef TAP_ONNX_IMPORT_H
#define TAP_ONNX_IMPORT_H

#include "onnx/model.h"
#include "onnx/proto.h"
#include "onnx/scope.h"

typedef struct tap_importer {
    tap_onnx_model *model;
    int64_t ir_version;
    int64_t opset; // of ONNX's own domain
    // Ops that are lacking are collected, so that one failure can list them all.
    tap_map lacking;
    const char *lacking_list;
} tap_importer;

// Fills in the importer's model.
TAP_MUST_USE tap_status tap_import_main_graph(tap_importer *importer, tap_bytes message);

// The two halves of the work call each other, because nodes may have bodies.

// `scope` has its outer scope, path and depth set, and gains the rest.
TAP_MUST_USE tap_status tap_import_body(tap_importer *importer, tap_bytes message,
                                        tap_scope *scope);
// Adds the nodes, given as NodeProto messages in any order, to the scope's graph.
TAP_MUST_USE tap_status tap_import_nodes(tap_importer *importer, tap_scope *scope,
                                         const tap_bytes *messages, size_t count);

#endif
