// The ggml that has loaded us, and how failures reach its user.

#ifndef TAP_GGML_HOST_H
#define TAP_GGML_HOST_H

#include "base/numbers.h"
#include "base/status.h"
#include "ggml-backend-impl.h"
#include "ggml-impl.h"
#include "tensortap/tools.h"

#define LOG(level, format, ...)                                                                    \
    ggml_log_internal(GGML_LOG_LEVEL_##level, "tensortap: " format "\n", __VA_ARGS__)

// Logs a failure as an error of `subject`'s, and frees it. Returns whether there was none.
bool succeeded(const char *subject, tap_status status);

// Refuses a ggml whose structures or numbering may differ from those that we were compiled with.
TAP_MUST_USE tap_status host_check(void);

// An environment variable, or NULL if it is unset or empty.
const char *host_setting(const char *name);

#endif
