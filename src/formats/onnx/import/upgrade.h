// Opset differences end here: each node is brought to the form that src/ops knows.

#ifndef TAP_FORMATS_ONNX_IMPORT_UPGRADE_H
#define TAP_FORMATS_ONNX_IMPORT_UPGRADE_H

#include "formats/onnx/import/proto.h"
#include "ops/op.h"

// The newest version of ONNX's own domain whose meanings are known.
enum { TAP_NEWEST_OPSET = 29 };

// The op that runs a node, or NULL.
const tap_op *tap_onnx_find_op(const tap_node_proto *proto);
// A Constant has no op: it becomes a weight.
bool tap_onnx_is_constant(const tap_node_proto *proto);

// Changes the attributes in `proto` and the inputs in `node`, which is not yet in the graph.
TAP_MUST_USE tap_status tap_onnx_upgrade(tap_graph *graph, int64_t opset, tap_node_proto *proto,
                                         tap_node *node);
// The rest of the upgrade, for a node that has gained its parameters and bodies.
TAP_MUST_USE tap_status tap_onnx_upgrade_bodies(tap_graph *graph, int64_t opset, tap_node *node);

// An attribute that is a number, a list of numbers or a tensor, as a tensor over the same data.
TAP_MUST_USE tap_status tap_attribute_tensor(const tap_attribute *attribute, tap_arena *arena,
                                             tap_tensor *tensor);

#endif
