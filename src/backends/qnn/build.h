// Turns a partition into a finalized QNN graph.

#ifndef TAP_BACKENDS_QNN_BUILD_H
#define TAP_BACKENDS_QNN_BUILD_H

#include "backends/qnn/runtime/executable.h"

// Why the node cannot run on the NPU, or NULL.
const char *tap_qnn_refuses(tap_backend *backend, const tap_node *node);

// Rewrites `source`, sets the storage of its inputs and outputs, and builds it in `context`. Nodes
// that the library will not take are rejected, as tap_reject describes. A failure leaves the
// context fit only to be freed.
TAP_MUST_USE tap_status tap_qnn_build(tap_qnn *backend, tap_graph *source, qnn_handle context,
                                      const char *name, tap_qnn_graph *graph);

#endif
