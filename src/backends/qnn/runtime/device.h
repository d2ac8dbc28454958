// The handles that one session's QNN graphs share.

#ifndef TAP_BACKENDS_QNN_RUNTIME_DEVICE_H
#define TAP_BACKENDS_QNN_RUNTIME_DEVICE_H

#include "backends/qnn/runtime/errors.h"
#include "backends/qnn/runtime/library.h"
#include "backends/qnn/runtime/power.h"
#include "backends/qnn/runtime/soc.h"
#include "base/arena.h"
#include "base/bytes.h"

typedef struct tap_qnn_device {
    tap_qnn_library library;
    const qnn_functions *call;
    tap_soc soc; // that graphs are built for
    bool is_emulator;
    bool takes_float_blocks;
    qnn_handle log;
    qnn_handle backend;
    qnn_handle device;                    // NULL unless the library is HTP's
    const tap_qnn_power_mode *power_mode; // or NULL
    tap_qnn_vote vote;
    tap_status refused_vote;
    int optimization_level; // 0 for the default, as are the next two
    int vtcm_mb;
    int hvx_threads;
} tap_qnn_device;

static inline bool tap_qnn_is_htp(const tap_qnn_device *device) {
    return device->library.provider->backend_id == QNN_HTP_BACKEND_ID;
}

// Votes for the device's power mode, in place of any earlier vote. A refusal is only remembered.
void tap_qnn_device_vote(tap_qnn_device *device);

// A graph lives until its context is freed: there is no call to free one alone.
TAP_MUST_USE tap_status tap_qnn_context_create(const tap_qnn_device *device, bool shares_weights,
                                               qnn_handle *context);
// Accepts NULL.
void tap_qnn_context_free(const tap_qnn_device *device, qnn_handle context);
TAP_MUST_USE tap_status tap_qnn_context_save(const tap_qnn_device *device, qnn_handle context,
                                             tap_arena *arena, tap_bytes *binary);
// `name` must be new to the context.
TAP_MUST_USE tap_status tap_qnn_graph_create(const tap_qnn_device *device, qnn_handle context,
                                             const char *name, qnn_handle *graph);

#endif
