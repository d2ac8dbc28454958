// Memory that the NPU reads and writes where it lies. The library copies a tensor that is anywhere
// else, on every run.

#ifndef TAP_BACKENDS_QNN_RUNTIME_SHARED_MEMORY_H
#define TAP_BACKENDS_QNN_RUNTIME_SHARED_MEMORY_H

#include "backends/qnn/runtime/api.h"
#include "base/status.h"
#include "os/memory.h"

// NULL if the system has no FastRPC library. What FastRPC refuses is ordinary memory.
const tap_allocator *tap_qnn_shared_allocator(void);

// If a bound tensor lies in such memory, and the library takes it so, replaces its address by a
// handle. The handle lasts until the memory is freed, or the context is forgotten.
TAP_MUST_USE tap_status tap_qnn_share(const qnn_functions *call, qnn_handle context,
                                      qnn_tensor *bound);
// Call it before a context is freed.
void tap_qnn_forget_context(qnn_handle context);

#endif
