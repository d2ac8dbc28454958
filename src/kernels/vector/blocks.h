// The loops of the GEMM kernels for operands that are quantised in blocks. An instruction set first
// defines:
// - BLOCK_MR and BLOCK_VECTORS, the size of its tile;
// - dot_block, which sets dots[r][v] to one block's products of row r with the vector of columns
//   whose codes start at codes[v], less the default zero point, plus TAP_DOT_BASE_BITS;
// - BLOCK_DOTS, the number of those that it has registers for.

#ifndef TAP_KERNELS_VECTOR_BLOCKS_H
#define TAP_KERNELS_VECTOR_BLOCKS_H

#include "kernels/vector/block_scales.h"

// `first` is the tile's first vector in its panel.
INLINE void add_blocks(size_t bits, size_t rows, size_t vectors, tile_sums sums,
                       const tap_block **a, tile_k_steps blocks, size_t first,
                       bool has_zero_points) {
    const size_t offset = tap_block_header_bytes(NR, has_zero_points) + first * sizeof(vec);
    const size_t high = tap_min_size(rows, BLOCK_DOTS);
    const size_t wide = high < rows ? 1 : tap_min_size(BLOCK_DOTS / rows, vectors);
    UNROLLED (part, vectors / wide) {
        const char *codes[MOST_TILE_VECTORS];
        weight_scales weights[MOST_TILE_VECTORS];
        UNROLLED (i, wide) {
            const size_t v = part * wide + i;
            codes[i] = vector_of(blocks, v) + offset;
            const char *block = panel_with(blocks, v);
            const size_t place = first + v % NR_VECTORS;
            set_weight_scales(&weights[i], block_scales(block, place),
                              zero_point_shifts(block, place, bits, has_zero_points));
        }
        UNROLLED (band, tap_divide_up(rows, high)) {
            const size_t top = band * high;
            const size_t count = tap_min_size(high, rows - top);
            UNROLLED (r, (high < rows) * count) {
                forget_block(&a[top + r]);
            }
            tile_dots dots;
            dot_block(bits, count, wide, dots, a + top, codes);
            UNROLLED (i, wide * count) {
                const tap_block *own = a[top + i % count];
                const vec scaled = scale_dots(dots[i % count][i / count], &weights[i / count],
                                              has_zero_points, vec_set(own->sum));
                vec *sum = &sums[top + i % count][part * wide + i / count];
                *sum = vec_accumulate(*sum, scaled, vec_set(own->scale));
            }
        }
    }
}

INLINE void blocks_tile(size_t vectors, size_t rows, size_t bits, bool has_zero_points,
                        const tap_gemm_job *job, size_t column, prefetcher *ahead) {
    tile_k_steps blocks = first_k_steps(job, column);
    const tap_block *a[BLOCK_MR];
    UNROLLED (r, rows) {
        a[r] = segment_of(job, r, 0);
    }
    prefetcher own = *ahead;
    tile_sums sums;
    clear_sums(rows, vectors, sums);
    for (size_t k = 0; k < job->depth; k += TAP_BLOCK_DEPTH) {
        prefetch(vectors, block_prefetches(bits, vectors), &own);
        add_blocks(bits, rows, vectors, sums, a, blocks,
                   vectors < NR_VECTORS ? column % NR / LANES : 0, has_zero_points);
        UNROLLED (r, rows) {
            a[r]++;
        }
        blocks.at += tap_block_bytes(NR, bits, has_zero_points);
    }
    *ahead = own;
    store_with_epilogue(rows, vectors, sums, job, column);
}

INLINE void blocks_rows(size_t bits, size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    size_t column = 0;
    // With few rows, it takes more columns at once to keep enough reads in flight.
    const size_t most = rows <= 2 && (NR_VECTORS == 1 || (int)BLOCK_VECTORS < (int)NR_VECTORS)
                            ? 2 * BLOCK_VECTORS
                            : BLOCK_VECTORS;
    if (job->has_zero_points) {
        EACH_TILE(job, column, BLOCK_VECTORS, blocks_tile, rows, bits, true, job, column, ahead)
    } else {
        EACH_TILE(job, column, most, blocks_tile, rows, bits, false, job, column, ahead)
    }
}

INLINE void nibble_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    blocks_rows(4, rows, job, ahead);
}

INLINE void byte_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    blocks_rows(8, rows, job, ahead);
}

static size_t block_fetches(const tap_gemm_job *job, size_t bits) {
    return tap_divide_up(job->depth, TAP_BLOCK_DEPTH) * block_prefetches(bits, NR_VECTORS);
}

ROW_KERNELS(nibble_rows, BLOCK_MR)
ROW_KERNELS(byte_rows, BLOCK_MR)

static inline void gemm_blocks4(const tap_gemm_job *job) {
    run_tiles(job, nibble_rows_kernels, BLOCK_MR, block_fetches(job, 4));
}

static inline void gemm_blocks8(const tap_gemm_job *job) {
    run_tiles(job, byte_rows_kernels, BLOCK_MR, block_fetches(job, 8));
}

#endif
