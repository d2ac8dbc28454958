// A graph takes FP16 and int32 where the model has wider types, and a plan converts between them.
// ONNX Runtime does not, and may be forbidden its CPU, so it gets small graphs that do.

#ifndef TAP_BACKENDS_QNN_ADAPTER_H
#define TAP_BACKENDS_QNN_ADAPTER_H

#include "backends/qnn/runtime/executable.h"

// Builds, in `context`, one graph that converts those of a graph's inputs or outputs that the NPU
// can, and marks them as adapted. `is_empty` is set if there are none.
TAP_MUST_USE tap_status tap_qnn_build_adapter(const tap_qnn_device *device, qnn_handle context,
                                              tap_prebuilt_tensors tensors, bool is_input,
                                              bool *is_empty);

#endif
