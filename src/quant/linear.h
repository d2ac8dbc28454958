// Weights as DequantizeLinear and DequantizeAffine take them, one row for each filter.

#ifndef TAP_QUANT_LINEAR_H
#define TAP_QUANT_LINEAR_H

#include "quant/blocks.h"

// `codes` have 4 or 8 bits, and the shape [rows, channels, taps...]. A row of the matrix has every
// channel of its first tap, then of its second, and so on.
//
// There is one scale, or one for each row, or a tensor like the codes with one for each block of
// channels. `block_size` must then divide those blocks. `zero_points` is NULL or like the scales,
// and holds codes or floats.
tap_block_matrix tap_linear_matrix(const tap_tensor *codes, const tap_tensor *scales,
                                   const tap_tensor *zero_points, size_t block_size);

#endif
