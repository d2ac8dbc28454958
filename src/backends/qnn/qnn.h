// Qualcomm's NPU, through QNN's HTP library. Floats are computed in FP16.

#ifndef TAP_BACKENDS_QNN_QNN_H
#define TAP_BACKENDS_QNN_QNN_H

#include "plan/backend.h"

extern const tap_backend_type tap_qnn_backend;

// Whether at least some nodes of this op can run on the NPU.
bool tap_qnn_lowers(const tap_op *op);
// Tells the EPContext nodes of another producer's file what only their binaries know.
TAP_MUST_USE tap_status tap_qnn_complete_graph(tap_backend *backend, tap_graph *graph);

#endif
