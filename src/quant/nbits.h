// The weights of ONNX Runtime's MatMulNBits.

#ifndef TAP_QUANT_NBITS_H
#define TAP_QUANT_NBITS_H

#include "quant/blocks.h"

// Each row is whole blocks of codes, low bits first. `zero_points` is NULL for the middle code,
// uint8 for codes packed likewise by row, or else floats.
tap_block_matrix tap_nbits_matrix(size_t rows, size_t depth, size_t block_size, size_t bits,
                                  const tap_tensor *codes, const tap_tensor *scales,
                                  const tap_tensor *zero_points);

// One of the codes of 2, 4 or 8 bits that fill `bytes`, low bits first.
static inline int tap_packed_code(const uint8_t *bytes, size_t index, size_t bits) {
    return bytes[index * bits / 8] >> (index * bits % 8) & ((1 << bits) - 1);
}

#endif
