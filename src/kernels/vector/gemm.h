// The GEMM kernel for floats.

#ifndef TAP_KERNELS_VECTOR_GEMM_H
#define TAP_KERNELS_VECTOR_GEMM_H

#include "kernels/vector/tiles.h"

enum { FLOAT_UNROLL = 4, FLOAT_PREFETCH_INTERVAL = 2, ALONE = FLOAT_UNROLL };

// Adds line `i` of the four from `k`, or line `k` itself if `i` is ALONE.
// A tile with more vectors than a panel has spans several panels.
INLINE void add_line(size_t rows, size_t vectors, tile_sums sums, const float *const *a, size_t k,
                     size_t i, const float *b, size_t panel_floats) {
    vec line[MOST_TILE_VECTORS];
    UNROLLED (v, vectors) {
        line[v] = vec_load(b + v / GEMM_VECTORS * panel_floats + v % GEMM_VECTORS * LANES);
    }
    UNROLLED (r, rows) {
        const vec factor = i == ALONE ? vec_set(a[r][k]) : vec_set_one_of_four(a[r] + k, i);
        UNROLLED (v, vectors) {
            sums[r][v] = vec_accumulate(sums[r][v], factor, line[v]);
        }
    }
}

INLINE void float_tile(size_t rows, size_t vectors, const tap_gemm_job *job, size_t row,
                       size_t column, prefetcher *ahead) {
    const size_t depth = job->depth;
    const size_t panel_floats = job->panel_bytes / sizeof(float);
    const float *b = (const float *)job->b + column / GEMM_COLUMNS * panel_floats;
    prefetcher own = *ahead;
    tile_sums sums;
    clear_sums(rows, vectors, sums);
    for (size_t segment = 0; segment < job->segments; segment++) {
        const float *a[MOST_TILE_ROWS];
        UNROLLED (r, rows) {
            a[r] = piece_of(job, row + r, segment);
        }
        size_t k = 0;
        for (; k + FLOAT_UNROLL <= depth; k += FLOAT_UNROLL) {
            UNROLLED (i, FLOAT_UNROLL) {
                if (i % FLOAT_PREFETCH_INTERVAL == 0) {
                    prefetch(&own);
                }
                add_line(rows, vectors, sums, a, k, i, b, panel_floats);
                b += GEMM_COLUMNS;
            }
        }
        for (; k < depth; k++, b += GEMM_COLUMNS) {
            add_line(rows, vectors, sums, a, k, ALONE, b, panel_floats);
        }
    }
    *ahead = own;
    finish_tile(rows, vectors, sums, job, row, column);
}

INLINE void float_rows(size_t rows, const tap_gemm_job *job, size_t row, prefetcher *ahead) {
    size_t column = 0;
    // With few rows, it takes several panels at once to keep enough sums and reads in flight.
    const size_t wide = MOST_TILE_VECTORS / rows / GEMM_VECTORS * GEMM_VECTORS;
    for (; wide > GEMM_VECTORS && column + wide * LANES <= job->columns; column += wide * LANES) {
        float_tile(rows, wide, job, row, column, ahead);
    }
    for (; column + GEMM_COLUMNS / 2 < job->columns; column += GEMM_COLUMNS) {
        float_tile(rows, GEMM_VECTORS, job, row, column, ahead);
    }
    if (column < job->columns) {
        float_tile(rows, GEMM_VECTORS / 2, job, row, column, ahead);
    }
}

WITH_ROWS(float_rows, 1)
WITH_ROWS(float_rows, 2)
WITH_ROWS(float_rows, 3)
WITH_ROWS(float_rows, 4)
WITH_ROWS(float_rows, 5)
WITH_ROWS(float_rows, 6)

static void gemm_floats(const tap_gemm_job *job) {
    static tile_row_kernel *const kernels[] = {float_rows_1, float_rows_2, float_rows_3,
                                               float_rows_4, float_rows_5, float_rows_6};
    _Static_assert(GEMM_ROWS <= TAP_COUNT_OF(kernels), "every height of tile needs a kernel");
    run_tiles(job, kernels, GEMM_ROWS, job->depth / FLOAT_PREFETCH_INTERVAL);
}

#endif
