// A ggml backend: it runs whole graphs, and keeps the programs that it has prepared for them.

#ifndef TAP_GGML_BACKEND_H
#define TAP_GGML_BACKEND_H

#include "host.h"

// What one process can map into the NPU of any chip.
#define NPU_BYTES ((size_t)3000 << 20)

// Logs why, and returns NULL, if the device cannot be used.
ggml_backend_t backend_create(ggml_backend_dev_t device, bool is_npu);
void backend_set_threads(ggml_backend_t handle, int count);

#endif
