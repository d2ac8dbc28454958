// The GEMM kernel for floats and very few columns. Its vectors lie along the depth, and a panel is
// one column.

#ifndef TAP_KERNELS_VECTOR_THIN_H
#define TAP_KERNELS_VECTOR_THIN_H

#include "kernels/vector/tiles.h"

enum { THIN_MR = MAX_MR };

INLINE void add_thin_steps(size_t rows, vec *sums, const float *const *a, const float *b, size_t k,
                           size_t count) {
    const vec weights = load_some(b + k, count);
    UNROLLED (r, rows) {
        sums[r] = vec_accumulate(sums[r], load_some(a[r] + k, count), weights);
    }
}

INLINE void thin_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    for (size_t column = 0; column < job->columns; column++) {
        const float *b = (const float *)((const char *)job->b + column * job->panel_bytes);
        vec sums[THIN_MR] = {0};
        for (size_t segment = 0; segment < job->segments; segment++, b += job->depth) {
            const float *a[THIN_MR];
            UNROLLED (r, rows) {
                a[r] = segment_of(job, r, segment);
            }
            size_t k = 0;
            for (; k + LANES <= job->depth; k += LANES) {
                prefetch(1, 2, ahead);
                add_thin_steps(rows, sums, a, b, k, LANES);
            }
            if (k < job->depth) {
                add_thin_steps(rows, sums, a, b, k, job->depth - k);
            }
        }
        UNROLLED (r, rows) {
            const size_t offset = r * job->c_stride + column;
            const vec sum = vec_set(vec_sum_lanes(sums[r]));
            store_some(job->c + offset, apply_epilogue(sum, &job->epilogue, column, offset, 1), 1);
        }
    }
}

ROW_KERNELS(thin_rows, THIN_MR)

static void gemm_thin(const tap_gemm_job *job) {
    run_tiles(job, thin_rows_kernels, THIN_MR, job->depth / LANES * 2);
}

#endif
