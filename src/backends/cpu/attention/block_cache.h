// ONNX's Attention over a cache that is kept outside it in GGUF's Q8_0 or Q4_0, with no
// DequantizePacked between them. Only the CPU backend makes these.

#ifndef TAP_BACKENDS_CPU_ATTENTION_BLOCK_CACHE_H
#define TAP_BACKENDS_CPU_ATTENTION_BLOCK_CACHE_H

#include "ops/attention/description.h"

// In its description, the view of such keys or values has one of these types, and counts weights.
#define TAP_CACHE_Q8_0 TAP_INT8
#define TAP_CACHE_Q4_0 TAP_INT4

// The inputs are Attention's, but the keys and values are as they are stored.
typedef struct tap_block_cache {
    const void *attention; // that node's parameters
    tap_shape shapes[2];   // of the keys and values as reals
    tap_dtype types[2];    // one of the above, or a float
} tap_block_cache;

extern const tap_op tap_op_block_cache_attention;

static inline bool tap_is_block_cache(tap_dtype type) {
    return type == TAP_CACHE_Q8_0 || type == TAP_CACHE_Q4_0;
}

// The type of the cache that a node dequantises; TAP_DTYPE_NONE if it is no such node.
tap_dtype tap_block_cache_type(const tap_node *node);

#endif
