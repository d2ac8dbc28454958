// Turns a user's options into open backends. This is the only place that lists them.

#ifndef TAP_SESSION_BACKENDS_H
#define TAP_SESSION_BACKENDS_H

#include "plan/runtime.h"

// Checks the options, and fills in the defaults that no backend decides. A caller built against an
// older header has a shorter struct, whose missing fields are zero. `given` may be NULL.
TAP_MUST_USE tap_status tap_read_options(const tap_options *given, tap_options *options);

// Fills in the environment, the target and the fallback. `options` may be NULL, and so may
// `weights`, for a store of its own. `runtime` starts zeroed, but for the environment's `compiled`
// and `builds_ahead`, and must not move; close it even after a failure.
TAP_MUST_USE tap_status tap_runtime_open(const tap_options *options, tap_weight_store *weights,
                                         tap_runtime *runtime);
void tap_runtime_close(tap_runtime *runtime);

// NULL if there is no such backend, or it rounds no weights.
const tap_weight_scheme *tap_backend_weight_scheme(const char *name);

// Whether the target runs the graph as the user wrote it, with no passes.
bool tap_runtime_is_reference(const tap_runtime *runtime);

#endif
