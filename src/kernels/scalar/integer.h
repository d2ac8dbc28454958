// The integer GEMM kernels in plain C, a row at a time.

#ifndef TAP_KERNELS_SCALAR_INTEGER_H
#define TAP_KERNELS_SCALAR_INTEGER_H

#include "kernels/vector/integer.h"

static void codes_row(const tap_gemm_job *job, size_t row, size_t column) {
    const int8_t *b = (const int8_t *)panel_of(job, column) + CODES_HEADER_BYTES;
    tile_dots dots = {0};
    int32_t row_sum = 0;
    for (size_t segment = 0; segment < job->segments; segment++) {
        const int8_t *a = piece_of(job, row, segment);
        for (size_t k = 0; k < job->depth; k++, b += GEMM_COLUMNS) {
            row_sum += a[k];
            UNROLLED (v, GEMM_COLUMNS) {
                dots[0][v] += a[k] * b[v];
            }
        }
    }
    finish_codes(1, GEMM_VECTORS, dots, &row_sum, job, row, column);
}

INLINE int32_t dot_block(size_t bits, const tap_block *a, const char *codes, size_t column) {
    int32_t dot = 0;
    UNROLLED (k, TAP_BLOCK_DEPTH) {
        const size_t group = k / TAP_BLOCK_GROUP;
        const size_t line = group * bits / 8;
        const int32_t byte = ivec_load_int8(
            codes + (line * GEMM_COLUMNS + column) * TAP_BLOCK_GROUP + k % TAP_BLOCK_GROUP);
        dot += a->codes[k] * (bits == 8 ? byte : (byte >> (group % 2 * 4)) & 0xF);
    }
    return dot;
}

INLINE void blocks_row(size_t bits, const tap_gemm_job *job, size_t row, size_t column) {
    const bool has_zero_points = job->has_zero_points;
    const tap_block *a = piece_of(job, row, 0);
    const char *block = panel_of(job, column);
    tile_sums sums;
    clear_sums(1, GEMM_VECTORS, sums);
    for (size_t k = 0; k < job->depth; k += TAP_BLOCK_DEPTH, a++) {
        const char *codes = block + tap_block_header_bytes(GEMM_COLUMNS, has_zero_points);
        for (size_t v = 0; v < GEMM_COLUMNS; v++) {
            sums[0][v] =
                add_block(sums[0][v], dot_block(bits, a, codes, v), a, block_scales(block, v),
                          block_zero_points(block, v, bits, has_zero_points));
        }
        block += tap_block_bytes(GEMM_COLUMNS, bits, has_zero_points);
    }
    finish_tile(1, GEMM_VECTORS, sums, job, row, column);
}

#define EACH_ROW_OF_EACH_PANEL(job)                                                                \
    for (size_t column = 0; column < (job)->columns; column += GEMM_COLUMNS)                       \
        for (size_t row = 0; row < (job)->rows; row++)

static void gemm_codes(const tap_gemm_job *job) {
    EACH_ROW_OF_EACH_PANEL (job) {
        codes_row(job, row, column);
    }
}

static void gemm_blocks4(const tap_gemm_job *job) {
    EACH_ROW_OF_EACH_PANEL (job) {
        blocks_row(4, job, row, column);
    }
}

static void gemm_blocks8(const tap_gemm_job *job) {
    EACH_ROW_OF_EACH_PANEL (job) {
        blocks_row(8, job, row, column);
    }
}

#endif
