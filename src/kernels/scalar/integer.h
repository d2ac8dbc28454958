// The integer GEMM kernels in plain C, a row at a time.

#ifndef TAP_KERNELS_SCALAR_INTEGER_H
#define TAP_KERNELS_SCALAR_INTEGER_H

#include "kernels/vector/integer.h"

static void codes_tile(const tap_gemm_job *job, size_t column) {
    const int8_t *b = (const int8_t *)panel_of(job, column) + CODES_HEADER_BYTES;
    tile_dots dots = {0};
    int32_t row_sum = 0;
    for (size_t segment = 0; segment < job->segments; segment++) {
        const int8_t *a = segment_of(job, 0, segment);
        for (size_t k = 0; k < job->depth; k++, b += NR) {
            row_sum += a[k];
            UNROLLED (v, NR) {
                dots[0][v] += a[k] * b[v];
            }
        }
    }
    scale_and_store(1, NR_VECTORS, dots, &row_sum, job, column);
}

INLINE int32_t dot_block(size_t bits, const tap_block *a, const char *codes, size_t column) {
    int32_t dot = 0;
    UNROLLED (k, TAP_BLOCK_DEPTH) {
        const size_t group = k / TAP_BLOCK_GROUP;
        const size_t line = group * bits / 8;
        const int32_t byte =
            ivec_load_int8(codes + (line * NR + column) * TAP_BLOCK_GROUP + k % TAP_BLOCK_GROUP);
        dot += a->codes[k] * (bits == 8 ? byte : ((byte >> (group % 2 * 4)) & 0xF) - 8);
    }
    return dot;
}

INLINE void blocks_tile(size_t bits, const tap_gemm_job *job, size_t column) {
    const bool has_zero_points = job->has_zero_points;
    const tap_block *a = segment_of(job, 0, 0);
    const char *block = panel_of(job, column);
    tile_sums sums;
    clear_sums(1, NR_VECTORS, sums);
    for (size_t k = 0; k < job->depth; k += TAP_BLOCK_DEPTH, a++) {
        const char *codes = block + tap_block_header_bytes(NR, has_zero_points);
        for (size_t v = 0; v < NR; v++) {
            const vec shift = zero_point_shifts(block, v, bits, has_zero_points);
            sums[0][v] += ((float)dot_block(bits, a, codes, v) - shift * a->sum) *
                          block_scales(block, v) * a->scale;
        }
        block += tap_block_bytes(NR, bits, has_zero_points);
    }
    store_with_epilogue(1, NR_VECTORS, sums, job, column);
}

enum { SMALL_DOTS_WRAP = 0, LEVEL_BIAS = 0 };

INLINE ivec add_small_dots(ivec sums, ivec codes, ivec factors) {
    int8_t a[sizeof codes];
    int8_t b[sizeof factors];
    memcpy(a, &codes, sizeof a);
    memcpy(b, &factors, sizeof b);
    return sums + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
}

INLINE ivec add_level_dots(ivec sums, ivec levels, ivec factors) {
    return add_small_dots(sums, levels, factors);
}

INLINE ivec widen_small_dots(ivec sums) {
    return sums;
}

#include "kernels/vector/units.h"

// Defines the kernel `name`, which evaluates `tile` at each `column` of each row's `job`.
#define ROW_BY_ROW(name, tile)                                                                     \
    static void name##_row(const tap_gemm_job *job, prefetcher *ahead) {                           \
        (void)ahead;                                                                               \
        for (size_t column = 0; column < job->columns; column += NR) {                             \
            (tile);                                                                                \
        }                                                                                          \
    }                                                                                              \
    static void name(const tap_gemm_job *job) {                                                    \
        static tile_row_kernel *const kernels[] = {name##_row};                                    \
        run_tiles(job, kernels, 1, 0);                                                             \
    }

ROW_BY_ROW(gemm_codes, codes_tile(job, column))
ROW_BY_ROW(gemm_blocks4, blocks_tile(4, job, column))
ROW_BY_ROW(gemm_blocks8, blocks_tile(8, job, column))

#endif
