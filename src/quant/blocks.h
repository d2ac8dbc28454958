// One description of every matrix whose weights are quantised in blocks along its rows, whether a
// file stores it so or tensortap rounds it. Each backend has one packer, which reads this.

#ifndef TAP_QUANT_BLOCKS_H
#define TAP_QUANT_BLOCKS_H

#include "base/numbers.h"
#include "tensor/tensor.h"

// For one block: weight = (code - zero_point) * scale + minimum.
typedef struct tap_block_params {
    float scale;
    float zero_point;
    float minimum;
} tap_block_params;

typedef struct tap_block_matrix tap_block_matrix;

typedef struct tap_block_format {
    tap_block_params (*params)(const tap_block_matrix *matrix, size_t row, size_t block);
    // Gives `count` codes from `first`, which lie in the one block that has these `params`.
    void (*unpack)(const tap_block_matrix *matrix, size_t row, size_t first, size_t count,
                   const tap_block_params *params, uint8_t *codes);
} tap_block_format;

// It borrows its tensors' data, at any alignment.
struct tap_block_matrix {
    const tap_block_format *format;
    size_t rows;
    size_t depth;      // the weights in a row; the last block may be short
    size_t block_size; // in weights
    size_t bits;       // codes are unsigned, and below 2 to this power
    bool is_symmetric; // every zero point is the middle code, and every minimum is 0
    // What these hold is up to the format.
    const tap_tensor *data;
    const tap_tensor *scales;
    const tap_tensor *zero_points;
    size_t layout[5];
    bool has_minimums; // some are not 0, and every zero point is the middle code
};

static inline size_t tap_blocks_in_row(const tap_block_matrix *matrix) {
    return tap_divide_up(matrix->depth, matrix->block_size);
}

static inline double tap_block_weight(const tap_block_params *params, uint8_t code) {
    const double weight = ((double)code - params->zero_point) * params->scale;
    return params->minimum == 0 ? weight : (float)weight + (double)params->minimum;
}

// Gives the `depth` real weights of one row.
void tap_dequantize_row(const tap_block_matrix *matrix, size_t row, double *weights);
// Fills a plain tensor that has rows * depth elements.
TAP_MUST_USE tap_status tap_dequantize_matrix(const tap_block_matrix *matrix,
                                              const tap_tensor *real_values, tap_arena *scratch);

#endif
