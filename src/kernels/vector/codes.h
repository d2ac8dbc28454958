// The loops of the GEMM kernel for 8-bit codes. An instruction set first defines:
// - left_code, the type of the elements of `a`, and sum_codes, which adds up some of those;
// - CODES_ROWS, the height of its tile, which is 5 or 6;
// - CODES_STEP, its depth_step, and CODES_UNROLL, a multiple of that;
// - add_code_lines, which adds either of those numbers of lines to a tile's dots;
// - order_dots, which then puts the dots in rows, if it has kept them in some other order.

#ifndef TAP_KERNELS_VECTOR_CODES_H
#define TAP_KERNELS_VECTOR_CODES_H

#include "kernels/vector/integer.h"

static int32_t sum_row(const tap_gemm_job *job, size_t row) {
    int32_t total = 0;
    for (size_t segment = 0; segment < job->segments; segment++) {
        total += sum_codes(piece_of(job, row, segment), job->depth);
    }
    return total;
}

INLINE void codes_tile(size_t rows, const tap_gemm_job *job, size_t row, size_t column,
                       const int32_t *row_sums, prefetcher *ahead) {
    const char *panel = panel_of(job, column);
    const int8_t *b = (const int8_t *)panel + CODES_HEADER_BYTES;
    const size_t depth = tap_round_up(job->depth, CODES_STEP);
    prefetcher own = *ahead;
    ivec dots[MOST_TILE_ROWS][GEMM_VECTORS] = {0};
    for (size_t segment = 0; segment < job->segments; segment++) {
        const left_code *a[MOST_TILE_ROWS];
        UNROLLED (r, rows) {
            a[r] = piece_of(job, row + r, segment);
        }
        size_t k = 0;
        for (; k + CODES_UNROLL <= depth; k += CODES_UNROLL) {
            prefetch(&own);
            add_code_lines(rows, CODES_UNROLL, dots, a, k, b);
            b += (size_t)CODES_UNROLL * GEMM_COLUMNS;
        }
        for (; k < depth; k += CODES_STEP) {
            add_code_lines(rows, CODES_STEP, dots, a, k, b);
            b += (size_t)CODES_STEP * GEMM_COLUMNS;
        }
    }
    *ahead = own;
    order_dots(rows, dots);
    tile_sums sums;
    UNROLLED (v, GEMM_VECTORS) {
        UNROLLED (r, rows) {
            sums[r][v] = codes_to_reals(dots[r][v], row_sums[r], job, panel, v);
        }
    }
    finish_tile(rows, GEMM_VECTORS, sums, job, row, column);
}

INLINE void codes_rows(size_t rows, const tap_gemm_job *job, size_t row, prefetcher *ahead) {
    int32_t row_sums[MOST_TILE_ROWS] = {0};
    for (size_t r = 0; job->has_zero_points && r < rows; r++) {
        row_sums[r] = sum_row(job, row + r);
    }
    for (size_t column = 0; column < job->columns; column += GEMM_COLUMNS) {
        codes_tile(rows, job, row, column, row_sums, ahead);
    }
}

WITH_ROWS(codes_rows, 1)
WITH_ROWS(codes_rows, 2)
WITH_ROWS(codes_rows, 3)
WITH_ROWS(codes_rows, 4)
WITH_ROWS(codes_rows, 5)
WITH_ROWS(codes_rows, 6)

static void gemm_codes(const tap_gemm_job *job) {
    static tile_row_kernel *const kernels[] = {codes_rows_1, codes_rows_2,
                                               codes_rows_3, codes_rows_4,
                                               codes_rows_5, CODES_ROWS > 5 ? codes_rows_6 : NULL};
    _Static_assert(CODES_ROWS <= TAP_COUNT_OF(kernels), "every height of tile needs a kernel");
    run_tiles(job, kernels, CODES_ROWS, job->depth / CODES_UNROLL);
}

#endif
