// The QNN ops that each node became, for tap_layer.lowering.

#ifndef TAP_BACKENDS_QNN_BUILDER_OP_LIST_H
#define TAP_BACKENDS_QNN_BUILDER_OP_LIST_H

#include "backends/qnn/builder/builder.h"

// Notes an op of the node being lowered. Each type is listed once, in the order of first use.
TAP_MUST_USE tap_status tap_qnn_note_op(tap_qnn_builder *builder, const char *type);
// Gives each output of the graph the list of its node, which lives as long as the process.
TAP_MUST_USE tap_status tap_qnn_publish_op_lists(tap_qnn_builder *builder);

#endif
