// The block formats in which GGUF files hold quantised tensors.

#ifndef TAP_QUANT_GGUF_H
#define TAP_QUANT_GGUF_H

#include "quant/blocks.h"

typedef struct tap_gguf_format tap_gguf_format;

// `name` is as ONNX spells it, such as "gguf:q4_0". NULL for an unknown one, and for the IQ1, IQ2
// and IQ3 formats, which need large codebooks.
const tap_gguf_format *tap_gguf_find(const char *name);
// The weights in, and the size of, the unit that a file stores, which may hold several blocks.
size_t tap_gguf_unit_weights(const tap_gguf_format *format);
size_t tap_gguf_unit_bytes(const tap_gguf_format *format);

// Of Q8_0 or Q4_0: an FP16 scale, and then 32 codes of these bits.
static inline size_t tap_gguf_block_bytes(size_t bits) {
    return sizeof(uint16_t) + 32 * bits / 8;
}

// `depth` is a multiple of the unit.
tap_block_matrix tap_gguf_matrix(const tap_gguf_format *format, const tap_tensor *bytes,
                                 size_t rows, size_t depth);

// What the codes of the IQ4 formats stand for, in steps of a block's scale.
extern const int8_t tap_gguf_levels[16];

#endif
