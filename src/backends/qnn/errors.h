// Turns QNN's error numbers and log lines into failures that a person can read.

#ifndef TAP_BACKENDS_QNN_ERRORS_H
#define TAP_BACKENDS_QNN_ERRORS_H

#include "backends/qnn/api.h"
#include "backends/qnn/forks.h"

// Keeps the library's lines until the next check. It has no user pointer and is called from the
// library's own threads, so the lines are the process's, not one session's.
qnn_log_callback tap_qnn_log;

// Passes success through. A failure gives the call, the code's name and meaning, and the lines
// logged since the last check.
TAP_MUST_USE tap_status tap_qnn_check(const char *call, qnn_error error);

// Calls a member of a qnn_functions and checks the result.
#define TAP_QNN_CALL(functions, name, ...)                                                         \
    (tap_qnn_lacks_threads() ? tap_fail(TAP_BACKEND_FAILED, TAP_QNN_FORKED)                        \
                             : tap_qnn_check(#name, (functions)->name(__VA_ARGS__)))

#endif
