#include "quant/blocks.h"

void tap_dequantize_row(const tap_block_matrix *matrix, size_t row, double *weights) {
    for (size_t block = 0, first = 0; first < matrix->depth; block++) {
        const tap_block_params params = matrix->format->params(matrix, row, block);
        const size_t end = tap_min_size(first + matrix->block_size, matrix->depth);
        while (first < end) {
            uint8_t codes[TAP_CHUNK];
            const size_t count = tap_min_size(TAP_CHUNK, end - first);
            matrix->format->unpack(matrix, row, first, count, &params, codes);
            for (size_t i = 0; i < count; i++) {
                weights[first++] = tap_block_weight(&params, codes[i]);
            }
        }
    }
}

tap_status tap_dequantize_matrix(const tap_block_matrix *matrix, const tap_tensor *real_values,
                                 tap_arena *scratch) {
    double *weights = TAP_NEW(scratch, double, matrix->depth);
    TAP_CHECK_ALLOC(weights);
    for (size_t row = 0; row < matrix->rows; row++) {
        tap_dequantize_row(matrix, row, weights);
        tap_store_doubles(tap_tensor_run(real_values, row * matrix->depth), matrix->depth, weights);
    }
    return NULL;
}
