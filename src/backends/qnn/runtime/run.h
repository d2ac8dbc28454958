// Runs a finalized QNN graph, and reports its taps.

#ifndef TAP_BACKENDS_QNN_RUNTIME_RUN_H
#define TAP_BACKENDS_QNN_RUNTIME_RUN_H

#include "backends/qnn/runtime/executable.h"

TAP_MUST_USE tap_status tap_qnn_run(tap_executable *executable, void *scratch);

#endif
