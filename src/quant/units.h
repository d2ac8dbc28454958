// The tiled formats whose blocks have minimums, codes of 5 or 6 bits, or a table of levels. A unit
// is the blocks that GGUF stores together. docs/ops.md has the layouts.

#ifndef TAP_QUANT_UNITS_H
#define TAP_QUANT_UNITS_H

#include "quant/blocks.h"

typedef struct tap_unit_format {
    tap_matrix_format format;
    tap_dtype dtype; // of the tiles, which with the words tells the formats apart
    size_t words;    // of one row's unit in a tile
    size_t blocks;   // of 32 weights
    size_t bits;
    bool has_minimums;
    size_t gguf_bytes;
    const int8_t *levels; // what each code of 4 bits stands for; NULL if for itself
} tap_unit_format;

// Both give NULL for any other format.
const tap_unit_format *tap_unit_format_of(tap_matrix_format format);
const tap_unit_format *tap_unit_format_of_tiles(const tap_tensor *tiled);

// Moves `count` units between GGUF's bytes and one row's words.
void tap_move_units(const tap_unit_format *format, uint8_t *gguf, tap_run words, size_t count,
                    bool is_tiling);
tap_block_matrix tap_unit_blocks(const tap_tensor *tiled, size_t rows);

#endif
