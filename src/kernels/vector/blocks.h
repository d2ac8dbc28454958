// The loops of the GEMM kernels for operands that are quantised in blocks. An instruction set first
// defines:
// - BLOCK_MR, the height of its tile;
// - dot_block, which sets dots[r][v] to one block's products of row r with the vector of columns
//   whose codes start at codes[v];
// - BLOCK_DOTS, the number of those that it has registers for.

#ifndef TAP_KERNELS_VECTOR_BLOCKS_H
#define TAP_KERNELS_VECTOR_BLOCKS_H

#include "kernels/vector/integer.h"

INLINE void add_blocks(size_t bits, size_t rows, size_t vectors, tile_sums sums,
                       const tap_block *const *a, tile_k_steps blocks, bool has_zero_points) {
    const size_t header_bytes = tap_block_header_bytes(NR, has_zero_points);
    const size_t at_once = tap_min_size(BLOCK_DOTS / rows, vectors);
    const size_t parts = vectors / at_once;
    UNROLLED (part, parts) {
        const char *codes[NR_VECTORS];
        UNROLLED (i, at_once) {
            codes[i] = vector_of(blocks, part * at_once + i) + header_bytes;
        }
        tile_dots dots;
        dot_block(bits, rows, at_once, dots, a, codes);
        UNROLLED (i, at_once) {
            const size_t v = part * at_once + i;
            const char *block = panel_with(blocks, v);
            const vec scales = block_scales(block, v % NR_VECTORS);
            const vec zero_points = block_zero_points(block, v % NR_VECTORS, bits, has_zero_points);
            UNROLLED (r, rows) {
                sums[r][v] = add_block(sums[r][v], dots[r][i], a[r], scales, zero_points);
            }
        }
    }
}

INLINE void blocks_tile(size_t bits, size_t rows, size_t vectors, const tap_gemm_job *job,
                        size_t column, prefetcher *ahead) {
    const bool has_zero_points = job->has_zero_points;
    tile_k_steps blocks = first_k_steps(job, column);
    const tap_block *a[BLOCK_MR];
    UNROLLED (r, rows) {
        a[r] = segment_of(job, r, 0);
    }
    prefetcher own = *ahead;
    tile_sums sums;
    clear_sums(rows, vectors, sums);
    for (size_t k = 0; k < job->depth; k += TAP_BLOCK_DEPTH) {
        prefetch(vectors, block_prefetches(bits), &own);
        add_blocks(bits, rows, vectors, sums, a, blocks, has_zero_points);
        UNROLLED (r, rows) {
            a[r]++;
        }
        blocks.at += tap_block_bytes(NR, bits, has_zero_points);
    }
    *ahead = own;
    store_with_epilogue(rows, vectors, sums, job, column);
}

INLINE void blocks_rows(size_t bits, size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    for (size_t column = 0; column < job->columns; column += NR) {
        blocks_tile(bits, rows, NR_VECTORS, job, column, ahead);
    }
}

INLINE void nibble_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    blocks_rows(4, rows, job, ahead);
}

INLINE void byte_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    blocks_rows(8, rows, job, ahead);
}

ROW_KERNELS(nibble_rows, BLOCK_MR)
ROW_KERNELS(byte_rows, BLOCK_MR)

static void gemm_blocks4(const tap_gemm_job *job) {
    run_tiles(job, nibble_rows_kernels, BLOCK_MR,
              tap_divide_up(job->depth, TAP_BLOCK_DEPTH) * block_prefetches(4));
}

static void gemm_blocks8(const tap_gemm_job *job) {
    run_tiles(job, byte_rows_kernels, BLOCK_MR,
              tap_divide_up(job->depth, TAP_BLOCK_DEPTH) * block_prefetches(8));
}

#endif
