// Ops and old forms that are several of today's ops: what ONNX Runtime's optimiser fuses, and what
// ONNX has withdrawn.

#ifndef TAP_FORMATS_ONNX_IMPORT_EXPANSION_H
#define TAP_FORMATS_ONNX_IMPORT_EXPANSION_H

#include "formats/onnx/import/proto.h"
#include "ops/op.h"

// Whether the node's op exists only as an expansion.
bool tap_onnx_expands(const tap_node_proto *proto);

// If the node needs it, adds its first steps to the graph, with its name and origin. The node and
// `proto`'s attributes then become the last step.
TAP_MUST_USE tap_status tap_onnx_expand(tap_graph *graph, int64_t opset, tap_node_proto *proto,
                                        tap_node *node);

#endif
