// The handles that one session's QNN graphs share.

#ifndef TAP_BACKENDS_QNN_RUNTIME_DEVICE_H
#define TAP_BACKENDS_QNN_RUNTIME_DEVICE_H

#include "backends/qnn/runtime/errors.h"
#include "backends/qnn/runtime/library.h"
#include "backends/qnn/runtime/power.h"
#include "backends/qnn/runtime/soc.h"

#if defined(__x86_64__)
#define TAP_QNN_IS_EMULATOR true
#else
#define TAP_QNN_IS_EMULATOR false
#endif

typedef struct tap_qnn_device {
    tap_qnn_library library;
    const qnn_functions *call;
    const tap_soc *soc;
    qnn_handle log;
    qnn_handle backend;
    qnn_handle device; // NULL unless the library is HTP's
    tap_qnn_vote vote;
    int optimization_level; // 0 for the default, as are the next two
    int vtcm_mb;
    int hvx_threads;
} tap_qnn_device;

// `device` starts zeroed. Close it even after a failure.
TAP_MUST_USE tap_status tap_qnn_device_open(const tap_options *options, tap_qnn_device *device);
void tap_qnn_device_close(tap_qnn_device *device);

// Opens the library and a device as a session would, and reports on them.
TAP_MUST_USE tap_status tap_qnn_describe(const tap_options *options, tap_qnn_info *info);

// A graph lives until its context is freed: there is no call to free one alone.
TAP_MUST_USE tap_status tap_qnn_context_create(const tap_qnn_device *device, bool shares_weights,
                                               qnn_handle *context);
// Accepts NULL.
void tap_qnn_context_free(const tap_qnn_device *device, qnn_handle context);
// `name` must be new to the context.
TAP_MUST_USE tap_status tap_qnn_graph_create(const tap_qnn_device *device, qnn_handle context,
                                             const char *name, qnn_handle *graph);

#endif
