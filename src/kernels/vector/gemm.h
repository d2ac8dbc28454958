// The GEMM kernel for floats.

#ifndef TAP_KERNELS_VECTOR_GEMM_H
#define TAP_KERNELS_VECTOR_GEMM_H

#include "kernels/vector/tiles.h"

enum { FLOAT_UNROLL = 4, FLOAT_PREFETCHES = NR_VECTORS > 1 ? 2 : 1, ALONE = FLOAT_UNROLL };

// Adds k step `i` of the four from `k`, or k step `k` itself if `i` is ALONE.
INLINE void add_k_step(size_t rows, size_t vectors, tile_sums sums, const float *const *a, size_t k,
                       size_t i, tile_k_steps *b) {
    vec k_step[MOST_TILE_VECTORS];
    UNROLLED (v, vectors) {
        k_step[v] = vec_load((const float *)vector_of(*b, v));
    }
    b->at += NR * sizeof(float);
    UNROLLED (r, rows) {
        const vec factor = i == ALONE ? vec_set(a[r][k]) : vec_set_one_of_four(a[r] + k, i);
        UNROLLED (v, vectors) {
            sums[r][v] = vec_accumulate(sums[r][v], factor, k_step[v]);
        }
    }
}

INLINE void float_tile(size_t vectors, size_t rows, const tap_gemm_job *job, size_t column,
                       prefetcher *ahead) {
    const size_t depth = job->depth;
    tile_k_steps b = first_k_steps(job, column);
    prefetcher own = *ahead;
    tile_sums sums;
    fetch_results(rows, vectors, job, column);
    clear_sums(rows, vectors, sums);
    for (size_t segment = 0; segment < job->segments; segment++) {
        const float *a[MAX_MR];
        UNROLLED (r, rows) {
            a[r] = segment_of(job, r, segment);
        }
        size_t k = 0;
        for (; k + FLOAT_UNROLL <= depth; k += FLOAT_UNROLL) {
            prefetch(vectors, FLOAT_PREFETCHES, &own);
            UNROLLED (i, FLOAT_UNROLL) {
                add_k_step(rows, vectors, sums, a, k, i, &b);
            }
        }
        for (; k < depth; k++) {
            add_k_step(rows, vectors, sums, a, k, ALONE, &b);
        }
    }
    *ahead = own;
    store_with_epilogue(rows, vectors, sums, job, column);
}

// Takes more than FLOAT_MR only if the job is narrow.
INLINE void float_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    const size_t usual = rows > FLOAT_MR ? NARROW_VECTORS : FLOAT_VECTORS;
    size_t column = 0;
    // With few rows, it takes more panels at once to keep enough sums and reads in flight.
    const size_t wide = MOST_TILE_VECTORS / rows / NR_VECTORS * NR_VECTORS;
    for (; wide > usual && column + wide * LANES <= job->columns; column += wide * LANES) {
        float_tile(wide, rows, job, column, ahead);
    }
    if (NR_VECTORS == 1) {
        EACH_TILE(job, column, usual, float_tile, rows, job, column, ahead)
        return;
    }
    for (; usual > 1 && column + LANES < job->columns; column += NR) {
        float_tile(NR_VECTORS, rows, job, column, ahead);
    }
    if (column < job->columns) {
        float_tile(1, rows, job, column, ahead);
    }
}

_Static_assert((int)FLOAT_MR <= (int)MAX_MR, "every height of tile needs a kernel");
ROW_KERNELS(float_rows, MAX_MR)

static void gemm_floats(const tap_gemm_job *job) {
    // A narrow tile needs more rows to hide latency.
    const size_t rows = job->columns <= (size_t)NARROW_VECTORS * LANES ? MAX_MR : FLOAT_MR;
    run_tiles(job, float_rows_kernels, rows, job->depth / FLOAT_UNROLL * FLOAT_PREFETCHES);
}

#endif
