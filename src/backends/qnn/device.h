// The handles that one session's QNN graphs share.

#ifndef TAP_BACKENDS_QNN_DEVICE_H
#define TAP_BACKENDS_QNN_DEVICE_H

#include "backends/qnn/errors.h"
#include "backends/qnn/library.h"
#include "backends/qnn/soc.h"

typedef struct tap_qnn_device {
    tap_qnn_library library;
    const qnn_functions *call;
    const tap_soc *soc;
    qnn_handle log;
    qnn_handle backend;
    qnn_handle device;
} tap_qnn_device;

// `device` starts zeroed. Close it even after a failure.
TAP_MUST_USE tap_status tap_qnn_device_open(const tap_options *options, tap_qnn_device *device);
void tap_qnn_device_close(tap_qnn_device *device);

// Makes a context that holds one empty graph. Only a context can be freed, so each graph has its
// own; free `context` if it is set, even after a failure.
TAP_MUST_USE tap_status tap_qnn_graph_create(const tap_qnn_device *device, qnn_handle *context,
                                             qnn_handle *graph);

#endif
