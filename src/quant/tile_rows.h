// Where a row lies in its tile, whatever the format.

#ifndef TAP_QUANT_TILE_ROWS_H
#define TAP_QUANT_TILE_ROWS_H

#include "tensor/tensor.h"

enum { TAP_TILE_ROWS = 16, TAP_TILE_BLOCK = 32 };

// Every cell of a row, whether a weight or a word.
static inline tap_run tap_tiled_row(const tap_tensor *tiled, size_t row) {
    const size_t tile = tap_shape_span(&tiled->shape, 1, tiled->shape.rank);
    tap_run run = tap_tensor_run(tiled, row / TAP_TILE_ROWS * tile + row % TAP_TILE_ROWS);
    run.stride = TAP_TILE_ROWS;
    return run;
}

static inline char *tap_tiled_word(tap_run words, size_t index) {
    return (char *)words.data + (size_t)tap_run_advance(words, index).offset * sizeof(uint32_t);
}

#endif
