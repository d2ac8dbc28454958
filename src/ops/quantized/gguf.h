// The block formats in which GGUF files hold quantised tensors.

#ifndef TAP_OPS_QUANTIZED_GGUF_H
#define TAP_OPS_QUANTIZED_GGUF_H

#include <stddef.h>
#include <stdint.h>

enum { TAP_GGUF_LARGEST_BLOCK = 256 }; // in elements

typedef struct tap_gguf_format {
    const char *name; // as ONNX spells it, such as "gguf:q4_0"
    size_t elements;  // in a block
    size_t bytes;     // of a block
    float (*element)(const uint8_t *block, size_t index);
} tap_gguf_format;

// NULL for an unknown name, and for the IQ1, IQ2 and IQ3 formats, which need large codebooks.
const tap_gguf_format *tap_gguf_find(const char *name);

#endif
