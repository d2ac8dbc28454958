// The loops of the GEMM kernels for operands that are quantised in blocks. An instruction set first
// defines:
// - dot_block, which sets dots[r][v] to one block's products of row r with vector `first` + v;
// - BLOCK_DOTS, the number of those that it has registers for.

#ifndef TAP_KERNELS_VECTOR_BLOCKS_H
#define TAP_KERNELS_VECTOR_BLOCKS_H

#include "kernels/vector/integer.h"

enum { BLOCK_ROWS = 4 };

INLINE void add_blocks(size_t bits, size_t rows, tile_sums sums, const tap_block *const *a,
                       const char *block, bool has_zero_points) {
    const char *codes = block + tap_block_header_bytes(GEMM_COLUMNS, has_zero_points);
    const size_t vectors = tap_min_size(BLOCK_DOTS / rows, GEMM_VECTORS);
    UNROLLED (part, GEMM_VECTORS / vectors) {
        const size_t first = part * vectors;
        ivec dots[BLOCK_ROWS][GEMM_VECTORS];
        dot_block(bits, rows, first, vectors, dots, a, codes);
        UNROLLED (v, vectors) {
            const vec scales = block_scales(block, first + v);
            const vec zero_points = block_zero_points(block, first + v, bits, has_zero_points);
            UNROLLED (r, rows) {
                vec *sum = &sums[r][first + v];
                *sum = add_block(*sum, dots[r][v], a[r], scales, zero_points);
            }
        }
    }
}

INLINE void blocks_tile(size_t bits, size_t rows, const tap_gemm_job *job, size_t row,
                        size_t column, prefetcher *ahead) {
    const bool has_zero_points = job->has_zero_points;
    const char *block = panel_of(job, column);
    const tap_block *a[BLOCK_ROWS];
    UNROLLED (r, rows) {
        a[r] = piece_of(job, row + r, 0);
    }
    prefetcher own = *ahead;
    tile_sums sums;
    clear_sums(rows, GEMM_VECTORS, sums);
    for (size_t k = 0; k < job->depth; k += TAP_BLOCK_DEPTH) {
        UNROLLED (i, block_prefetches(bits)) {
            prefetch(&own);
        }
        add_blocks(bits, rows, sums, a, block, has_zero_points);
        UNROLLED (r, rows) {
            a[r]++;
        }
        block += tap_block_bytes(GEMM_COLUMNS, bits, has_zero_points);
    }
    *ahead = own;
    finish_tile(rows, GEMM_VECTORS, sums, job, row, column);
}

INLINE void nibble_rows(size_t rows, const tap_gemm_job *job, size_t row, prefetcher *ahead) {
    for (size_t column = 0; column < job->columns; column += GEMM_COLUMNS) {
        blocks_tile(4, rows, job, row, column, ahead);
    }
}

INLINE void byte_rows(size_t rows, const tap_gemm_job *job, size_t row, prefetcher *ahead) {
    for (size_t column = 0; column < job->columns; column += GEMM_COLUMNS) {
        blocks_tile(8, rows, job, row, column, ahead);
    }
}

WITH_ROWS(nibble_rows, 1)
WITH_ROWS(nibble_rows, 2)
WITH_ROWS(nibble_rows, 3)
WITH_ROWS(nibble_rows, 4)
WITH_ROWS(byte_rows, 1)
WITH_ROWS(byte_rows, 2)
WITH_ROWS(byte_rows, 3)
WITH_ROWS(byte_rows, 4)

static void gemm_blocks4(const tap_gemm_job *job) {
    static tile_row_kernel *const kernels[BLOCK_ROWS] = {nibble_rows_1, nibble_rows_2,
                                                         nibble_rows_3, nibble_rows_4};
    run_tiles(job, kernels, BLOCK_ROWS,
              tap_divide_up(job->depth, TAP_BLOCK_DEPTH) * block_prefetches(4));
}

static void gemm_blocks8(const tap_gemm_job *job) {
    static tile_row_kernel *const kernels[BLOCK_ROWS] = {byte_rows_1, byte_rows_2, byte_rows_3,
                                                         byte_rows_4};
    run_tiles(job, kernels, BLOCK_ROWS,
              tap_divide_up(job->depth, TAP_BLOCK_DEPTH) * block_prefetches(8));
}

#endif
