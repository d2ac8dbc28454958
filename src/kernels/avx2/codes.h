// The GEMM kernel for 8-bit codes. It multiplies in 16 bits, since AVX2's 8-bit multiply saturates.

#ifndef TAP_KERNELS_AVX2_CODES_H
#define TAP_KERNELS_AVX2_CODES_H

#include "kernels/vector/integer.h"

enum { CODES_ROWS = 6, CODES_UNROLL = 8 };

// Every register is in use, and GCC would spill if it were free to order these.
INLINE ivec add_pairs(ivec sum, __m256i a, __m256i b) {
    __m256i product;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(product)
            : "x"(a), "x"(b));
    return sum;
}

INLINE void add_two_lines(size_t rows, ivec dots[][GEMM_VECTORS], const int16_t *const *a, size_t k,
                          const char *b) {
    __m256i lines[GEMM_VECTORS];
    UNROLLED (v, GEMM_VECTORS) {
        lines[v] = _mm256_cvtepi8_epi16(_mm_loadu_si128((const __m128i *)b + v));
    }
    UNROLLED (r, rows) {
        int32_t pair = 0;
        memcpy(&pair, a[r] + k, sizeof pair);
        UNROLLED (v, GEMM_VECTORS) {
            dots[r][v] = add_pairs(dots[r][v], _mm256_set1_epi32(pair), lines[v]);
        }
    }
}

static int32_t sum_row(const tap_gemm_job *job, size_t row) {
    enum { SHORTS = 2 * LANES };
    ivec sums = {0};
    int32_t total = 0;
    for (size_t segment = 0; segment < job->segments; segment++) {
        const int16_t *a = piece_of(job, row, segment);
        size_t k = 0;
        for (; k + SHORTS <= job->depth; k += SHORTS) {
            sums = add_pairs(sums, (__m256i)ivec_load(a + k), _mm256_set1_epi16(1));
        }
        for (; k < job->depth; k++) {
            total += a[k];
        }
    }
    // The sum is below 2^24, so it is exact as a float.
    return total + (int32_t)vec_sum_lanes(vec_from_ints(sums));
}

INLINE void codes_tile(size_t rows, const tap_gemm_job *job, size_t row, size_t column,
                       const int32_t *row_sums, prefetcher *ahead) {
    const char *panel = panel_of(job, column);
    const char *b = panel + CODES_HEADER_BYTES;
    const size_t depth = tap_round_up(job->depth, 2);
    prefetcher own = *ahead;
    ivec dots[CODES_ROWS][GEMM_VECTORS] = {0};
    for (size_t segment = 0; segment < job->segments; segment++) {
        const int16_t *a[CODES_ROWS];
        UNROLLED (r, rows) {
            a[r] = piece_of(job, row + r, segment);
        }
        size_t k = 0;
        for (; k + CODES_UNROLL <= depth; k += CODES_UNROLL) {
            prefetch(&own);
            UNROLLED (i, CODES_UNROLL / 2) {
                add_two_lines(rows, dots, a, k + 2 * i, b + (k + 2 * i) * GEMM_COLUMNS);
            }
        }
        for (; k < depth; k += 2) {
            add_two_lines(rows, dots, a, k, b + k * GEMM_COLUMNS);
        }
        b += depth * GEMM_COLUMNS;
    }
    *ahead = own;
    tile_sums sums;
    UNROLLED (v, GEMM_VECTORS) {
        UNROLLED (r, rows) {
            sums[r][v] = codes_to_reals(dots[r][v], row_sums[r], job, panel, v);
        }
    }
    finish_tile(rows, GEMM_VECTORS, sums, job, row, column);
}

INLINE void codes_rows(size_t rows, const tap_gemm_job *job, size_t row, prefetcher *ahead) {
    int32_t row_sums[CODES_ROWS] = {0};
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
    static tile_row_kernel *const kernels[CODES_ROWS] = {codes_rows_1, codes_rows_2, codes_rows_3,
                                                         codes_rows_4, codes_rows_5, codes_rows_6};
    run_tiles(job, kernels, CODES_ROWS, job->depth / CODES_UNROLL);
}

#endif
