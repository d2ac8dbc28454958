// Shares the time of a graph's execution among its nodes, as the library's profile does.

#ifndef TAP_BACKENDS_QNN_RUNTIME_PROFILE_H
#define TAP_BACKENDS_QNN_RUNTIME_PROFILE_H

#include "backends/qnn/runtime/executable.h"

// Leaves `profile` NULL unless the session's layers are timed.
TAP_MUST_USE tap_status tap_qnn_profile_start(const tap_qnn *backend, qnn_handle *profile);
// Records each layer's share of the NPU's own time, or the graph as a whole if the library has
// counted nothing. The rest of `seconds` is recorded as the host's.
TAP_MUST_USE tap_status tap_qnn_profile_report(const tap_qnn_executable *executable,
                                               qnn_handle profile, double seconds);
// Accepts NULL.
void tap_qnn_profile_free(const tap_qnn *backend, qnn_handle profile);

#endif
