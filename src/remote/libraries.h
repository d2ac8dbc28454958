// Finds, on this machine, those of Qualcomm's libraries that a device needs.

#ifndef TAP_REMOTE_LIBRARIES_H
#define TAP_REMOTE_LIBRARIES_H

#include "remote/platform.h"
#include "remote/protocol.h"

// Starts zeroed.
typedef struct tap_device_libraries {
    tap_sent_files files; // mapped; none if this machine has no libraries for the device
    const char *folder;   // of the backend's library on the device, named after all their contents
} tap_device_libraries;

// Takes the first that fit the platform of: $TENSORTAP_DEVICE_QNN_PATH, which must; `qnn_path`;
// $TENSORTAP_QNN_PATH; $QNN_SDK_ROOT. Release them even after a failure.
TAP_MUST_USE tap_status tap_find_device_libraries(const tap_platform *platform,
                                                  const char *qnn_path, tap_arena *arena,
                                                  tap_device_libraries *libraries);
void tap_device_libraries_release(tap_device_libraries *libraries);

// Says how to get them.
TAP_FAILURE tap_status tap_fail_without_libraries(const tap_platform *platform);

#endif
