// Asks the library questions by giving it the smallest of graphs, which every NPU takes.

#ifndef TAP_BACKENDS_QNN_RUNTIME_PROBE_H
#define TAP_BACKENDS_QNN_RUNTIME_PROBE_H

#include "backends/qnn/runtime/device.h"

// Fails if the device cannot build even that.
TAP_MUST_USE tap_status tap_qnn_probe_building(const tap_qnn_device *device);
// Sets the architecture and the VTCM that the device builds for.
TAP_MUST_USE tap_status tap_qnn_probe_hardware(const tap_qnn_device *device, tap_soc *soc);
TAP_MUST_USE tap_status tap_qnn_probe_fp16(const tap_qnn_device *device, bool *has_fp16);

#endif
