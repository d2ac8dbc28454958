// Weights in tiles of 16 rows, as docs/ops.md describes them for TiledMatMul.

#ifndef TAP_QUANT_TILED_H
#define TAP_QUANT_TILED_H

#include "quant/blocks.h"
#include "quant/tile_rows.h"

// Finds the format and the columns of a matrix of `rows` that has been tiled, and refuses a tensor
// that is not one. `matrix` gets no data.
TAP_MUST_USE tap_status tap_tiled_describe(const tap_tensor *tiled, int64_t rows,
                                           tap_matrix *matrix);

// The rest take a tensor that has passed that, at any alignment.

tap_matrix_format tap_tiled_format(const tap_tensor *tiled);
// Returns false if the format has no blocks.
bool tap_tiled_blocks(const tap_tensor *tiled, size_t rows, tap_block_matrix *matrix);

#endif
