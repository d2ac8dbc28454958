// Turns QNN's error numbers and log lines into failures that a person can read.

#ifndef TAP_BACKENDS_QNN_RUNTIME_ERRORS_H
#define TAP_BACKENDS_QNN_RUNTIME_ERRORS_H

#include "backends/qnn/runtime/api.h"
#include "backends/qnn/runtime/forks.h"

// Keeps a line for the call that its thread is making. The callback has no user pointer, so a line
// from one of the library's own threads goes to the next call that fails, in any session.
qnn_log_callback tap_qnn_log;

void tap_qnn_begin_call(void);
// Passes success through. A failure gives the call, the code's name and meaning, and the lines
// logged since it began. It is TAP_DEVICE_FAILED if no graph can be at fault.
TAP_MUST_USE tap_status tap_qnn_end_call(const char *call, qnn_error error);

// Consumes a failure whose code could be a graph's, but which `reason` shows to be the device's.
TAP_FAILURE tap_status tap_qnn_blame_device(tap_status failure, const char *reason);
// Whether this thread's last TAP_DEVICE_FAILED may not recur once every context has been freed.
bool tap_qnn_failure_may_pass(void);

// Calls a member of a qnn_functions and checks the result.
#define TAP_QNN_CALL(functions, name, ...)                                                         \
    (tap_qnn_lacks_threads()                                                                       \
         ? tap_fail(TAP_BACKEND_FAILED, TAP_QNN_FORKED)                                            \
         : (tap_qnn_begin_call(), tap_qnn_end_call(#name, (functions)->name(__VA_ARGS__))))

#endif
