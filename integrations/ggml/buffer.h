// Our kind of ggml buffer: ordinary memory, in which a matrix of weights gives up its pages once it
// has been tiled. ggml's own calls see no difference. Every call here may come from any thread.

#ifndef TAP_GGML_BUFFER_H
#define TAP_GGML_BUFFER_H

#include "host.h"

extern const struct ggml_backend_buffer_type_i buffer_type_calls;

// These take a tensor that is no view.

// Whether it is one of a model's weights, which a graph may take as a constant.
bool is_weight(const struct ggml_tensor *root);
// Whether it is a matrix that is worth keeping tiled.
bool is_tileable(const struct ggml_tensor *root);

// What these two give holds until the generation changes.

// Tiles a tileable matrix, if that has not been done.
TAP_MUST_USE tap_status buffer_lend_tiles(struct ggml_tensor *root, const tap_tensor **tiles);
// Keeps a tensor's own bytes readable.
TAP_MUST_USE tap_status buffer_lend_bytes(struct ggml_tensor *root);

// Call before writing to a tensor.
void buffer_recall(struct ggml_tensor *root);
// Rises whenever something that was lent is written or freed.
uint64_t buffer_generation(void);

// What a matrix in a tiled format takes in one of the NPU's graphs.
size_t npu_weight_bytes(const struct ggml_tensor *matrix);
// The NPU's `get_alloc_size`. By it llama.cpp learns what weights will take there, at the cost of
// pages that are never touched, and a KV cache gets memory that the NPU reads where it lies.
size_t buffer_npu_tensor_size(ggml_backend_buffer_type_t type, const struct ggml_tensor *tensor);

bool has_tiled_format(enum ggml_type type);

#endif
