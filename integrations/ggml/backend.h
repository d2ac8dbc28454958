// A ggml backend: it runs whole graphs, and keeps the programs that it has prepared for them.

#ifndef TAP_GGML_BACKEND_H
#define TAP_GGML_BACKEND_H

#include "host.h"

// Logs why, and returns NULL, if the device cannot be used.
ggml_backend_t backend_create(ggml_backend_dev_t device, bool is_npu);
void backend_set_threads(ggml_backend_t handle, int count);

#endif
