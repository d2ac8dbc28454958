// The GEMM kernels for operands that are quantised in blocks. They use the multiply of unsigned by
// signed bytes, on ranges in which it cannot saturate.

#ifndef TAP_KERNELS_AVX2_BLOCKS_H
#define TAP_KERNELS_AVX2_BLOCKS_H

#include "kernels/vector/integer.h"

enum { BLOCK_ROWS = 4, BLOCK_GROUPS = TAP_BLOCK_DEPTH / TAP_BLOCK_GROUP };

typedef __m256i block_dots[BLOCK_ROWS][GEMM_VECTORS];

INLINE __m256i repeat_group(const tap_block *a, size_t group) {
    int32_t codes = 0;
    memcpy(&codes, a->codes + group * TAP_BLOCK_GROUP, sizeof codes);
    return _mm256_set1_epi32(codes);
}

INLINE __m256i widen_pairs(__m256i shorts) {
    return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1));
}

// Keeps GCC from regrouping a chain of integer sums, which would take more registers than exist.
INLINE __m256i settle(__m256i sum) {
    __asm__ volatile("" : "+x"(sum));
    return sum;
}

// A 16-bit lane sums 16 products of at most 15 * 127, so it holds a whole block.
INLINE void dot_nibbles(size_t rows, block_dots dots, const tap_block *const *a, const __m256i *b) {
    UNROLLED (group, BLOCK_GROUPS) {
        __m256i codes[GEMM_VECTORS];
        UNROLLED (v, GEMM_VECTORS) {
            const __m256i bytes = _mm256_loadu_si256(b + group / 2 * GEMM_VECTORS + v);
            codes[v] = (group % 2 ? _mm256_srli_epi16(bytes, 4) : bytes) & _mm256_set1_epi8(0xF);
        }
        UNROLLED (r, rows) {
            UNROLLED (v, GEMM_VECTORS) {
                const __m256i pairs = _mm256_maddubs_epi16(codes[v], repeat_group(a[r], group));
                dots[r][v] = settle(group ? _mm256_add_epi16(dots[r][v], pairs) : pairs);
            }
        }
    }
    UNROLLED (r, rows) {
        UNROLLED (v, GEMM_VECTORS) {
            dots[r][v] = widen_pairs(dots[r][v]);
        }
    }
}

// The weights hand their signs to the activations. A pair of products is at most 2 * 128 * 127.
INLINE void dot_bytes(size_t rows, block_dots dots, const tap_block *const *a, const __m256i *b) {
    UNROLLED (group, BLOCK_GROUPS) {
        UNROLLED (v, GEMM_VECTORS) {
            const __m256i codes = _mm256_loadu_si256(b + group * GEMM_VECTORS + v);
            const __m256i sizes = _mm256_abs_epi8(codes);
            UNROLLED (r, rows) {
                const __m256i factors = _mm256_sign_epi8(repeat_group(a[r], group), codes);
                const __m256i quads = widen_pairs(_mm256_maddubs_epi16(sizes, factors));
                dots[r][v] = settle(group ? _mm256_add_epi32(dots[r][v], quads) : quads);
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
        const void *codes = block + tap_block_header_bytes(GEMM_COLUMNS, has_zero_points);
        block_dots dots;
        if (bits == 4) {
            dot_nibbles(rows, dots, a, codes);
        } else {
            dot_bytes(rows, dots, a, codes);
        }
        UNROLLED (v, GEMM_VECTORS) {
            const vec zero_points = block_zero_points(block, v, bits, has_zero_points);
            UNROLLED (r, rows) {
                sums[r][v] = add_block(sums[r][v], (ivec)dots[r][v], a[r], block_scales(block, v),
                                       zero_points);
            }
        }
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
