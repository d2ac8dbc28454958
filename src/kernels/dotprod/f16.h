// The GEMM kernel that multiplies in FP16.

#ifndef TAP_KERNELS_DOTPROD_F16_H
#define TAP_KERNELS_DOTPROD_F16_H

#include "kernels/vector/integer.h"

enum { HALF_LANES = 8, HALF_VECTORS = NR / HALF_LANES, HALF_MR = 6 };

typedef float16x8_t half_sums[HALF_MR][HALF_VECTORS];

// These instructions take their lane only from the first 16 registers. With intrinsics GCC keeps
// sums there, and copies each lane out.
#define ADD_F16_BY_LANE(lane)                                                                      \
    case lane:                                                                                     \
        __asm__("fmla %0.8h, %1.8h, %2.h[" #lane "]" : "+w"(sum) : "w"(b), "x"(a));                \
        break;

INLINE float16x8_t add_f16(float16x8_t sum, float16x8_t b, float16x8_t a, size_t lane) {
    switch (lane) {
        ADD_F16_BY_LANE(0)
        ADD_F16_BY_LANE(1)
        ADD_F16_BY_LANE(2)
        ADD_F16_BY_LANE(3)
        ADD_F16_BY_LANE(4)
        ADD_F16_BY_LANE(5)
        ADD_F16_BY_LANE(6)
        ADD_F16_BY_LANE(7)
    }
    return sum;
}

// `k_steps` is 1 or HALF_LANES.
INLINE void add_half_k_steps(size_t rows, size_t k_steps, half_sums run, const float16_t *const *a,
                             size_t k, const float16_t *b) {
    float16x8_t factors[HALF_MR];
    UNROLLED (r, rows) {
        factors[r] = k_steps == 1 ? vld1q_dup_f16(a[r] + k) : vld1q_f16(a[r] + k);
    }
    UNROLLED (i, k_steps) {
        UNROLLED (v, HALF_VECTORS) {
            const float16x8_t k_step = vld1q_f16(b + i * NR + v * HALF_LANES);
            UNROLLED (r, rows) {
                run[r][v] = add_f16(run[r][v], k_step, factors[r], i);
            }
        }
    }
}

// Sums the k steps from `k` to `end` in FP16, and adds that to `sums`.
INLINE void add_run(size_t rows, tile_sums sums, const float16_t *const *a, size_t k, size_t end,
                    const float16_t *b, prefetcher *ahead) {
    half_sums run = {0};
    for (; k + HALF_LANES <= end; k += HALF_LANES) {
        prefetch(NR_VECTORS, 2, ahead);
        add_half_k_steps(rows, HALF_LANES, run, a, k, b + k * NR);
    }
    for (; k < end; k++) {
        add_half_k_steps(rows, 1, run, a, k, b + k * NR);
    }
    UNROLLED (r, rows) {
        UNROLLED (v, HALF_VECTORS) {
            sums[r][2 * v] += vcvt_f32_f16(vget_low_f16(run[r][v]));
            sums[r][2 * v + 1] += vcvt_high_f32_f16(run[r][v]);
        }
    }
}

INLINE void half_tile(size_t rows, const tap_gemm_job *job, size_t column, prefetcher *ahead) {
    const size_t depth = job->depth;
    const float16_t *b = (const float16_t *)panel_of(job, column);
    prefetcher own = *ahead;
    tile_sums sums;
    clear_sums(rows, NR_VECTORS, sums);
    for (size_t segment = 0; segment < job->segments; segment++) {
        const float16_t *a[HALF_MR];
        UNROLLED (r, rows) {
            a[r] = segment_of(job, r, segment);
        }
        for (size_t k = 0; k < depth; k += TAP_HALF_RUN) {
            add_run(rows, sums, a, k, tap_min_size(k + TAP_HALF_RUN, depth), b, &own);
        }
        b += depth * NR;
    }
    *ahead = own;
    store_with_epilogue(rows, NR_VECTORS, sums, job, column);
}

INLINE void half_rows(size_t rows, const tap_gemm_job *job, prefetcher *ahead) {
    for (size_t column = 0; column < job->columns; column += NR) {
        half_tile(rows, job, column, ahead);
    }
}

ROW_KERNELS(half_rows, HALF_MR)

static void gemm_f16(const tap_gemm_job *job) {
    run_tiles(job, half_rows_kernels, HALF_MR, job->depth / HALF_LANES * 2);
}

#endif
