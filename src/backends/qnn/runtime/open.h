// Opens a device, and finds out which SoC it is.

#ifndef TAP_BACKENDS_QNN_RUNTIME_OPEN_H
#define TAP_BACKENDS_QNN_RUNTIME_OPEN_H

#include "backends/qnn/runtime/device.h"

// Builds for the options' SoC, or else the chip's own. The emulator can be any, and is
// `emulated_soc` or, if that is NULL, SM8650. `device` starts zeroed; close it even after a
// failure.
TAP_MUST_USE tap_status tap_qnn_device_open(const tap_options *options, const char *emulated_soc,
                                            tap_qnn_device *device);
void tap_qnn_device_close(tap_qnn_device *device);

// Opens the library and a device as a session would, and reports on them.
TAP_MUST_USE tap_status tap_qnn_describe(const tap_options *options, tap_qnn_info *info);

#endif
