// The loops of the GEMM kernel for 8-bit codes. An instruction set first defines:
// - lhs_code, the type of the elements of `a`, and add_codes, which adds some of those to a
//   vector of partial sums;
// - CODES_MR and CODES_VECTORS, the size of its tile;
// - CODES_STEP, its depth_step, and CODES_UNROLL, a multiple of that;
// - add_code_k_steps, which adds either of those numbers of k steps to a tile's dots;
// - if it keeps the dots in some other order, HAS_ORDER_DOTS and order_dots, which puts them in
// rows.

#ifndef TAP_KERNELS_VECTOR_CODES_H
#define TAP_KERNELS_VECTOR_CODES_H

#include "kernels/vector/integer.h"

static int32_t sum_row(const tap_gemm_job *job, size_t row) {
    ivec sums = {0};
    for (size_t segment = 0; segment < job->segments; segment++) {
        sums = add_codes(sums, segment_of(job, row, segment), job->depth);
    }
    int32_t total = 0;
    for (size_t lane = 0; lane < LANES; lane++) {
        total += sums[lane];
    }
    return total;
}

INLINE void codes_tile(size_t vectors, size_t rows, const tap_gemm_job *job, size_t column,
                       const int32_t *row_sums, prefetcher *ahead) {
    const size_t depth = tap_round_up(job->depth, CODES_STEP);
    tile_k_steps b = first_k_steps(job, column);
    b.at += CODES_HEADER_BYTES;
    prefetcher own = *ahead;
    fetch_results(rows, vectors, job, column);
    tile_dots dots;
    // A pair of rows may share their dots.
    UNROLLED (r, tap_round_up(rows, 2)) {
        UNROLLED (v, vectors) {
            dots[r][v] = (ivec){0};
        }
    }
    for (size_t segment = 0; segment < job->segments; segment++) {
        const lhs_code *a[MAX_MR];
        UNROLLED (r, rows) {
            a[r] = segment_of(job, r, segment);
        }
        size_t k = 0;
        for (; k + CODES_UNROLL <= depth; k += CODES_UNROLL) {
            prefetch(vectors, 1, &own);
            add_code_k_steps(rows, vectors, CODES_UNROLL, dots, a, k, b);
            b.at += (size_t)CODES_UNROLL * NR;
        }
        for (; k < depth; k += CODES_STEP) {
            add_code_k_steps(rows, vectors, CODES_STEP, dots, a, k, b);
            b.at += (size_t)CODES_STEP * NR;
        }
    }
    *ahead = own;
#ifdef HAS_ORDER_DOTS
    order_dots(rows, vectors, dots);
#endif
    scale_and_store(rows, vectors, dots, row_sums, job, column);
}

INLINE void codes_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    int32_t row_sums[MAX_MR] = {0};
    for (size_t r = 0; job->has_zero_points && r < rows; r++) {
        row_sums[r] = sum_row(job, r);
    }
    size_t column = 0;
    EACH_TILE(job, column, CODES_VECTORS, codes_tile, rows, job, column, row_sums, ahead)
}

ROW_KERNELS(codes_rows, CODES_MR)

static void gemm_codes(const tap_gemm_job *job) {
    run_tiles(job, codes_rows_kernels, CODES_MR, job->depth / CODES_UNROLL);
}

#endif
