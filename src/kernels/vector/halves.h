// The GEMM kernel for a few rows of floats and tiles of FP16 or BF16.

#ifndef TAP_KERNELS_VECTOR_HALVES_H
#define TAP_KERNELS_VECTOR_HALVES_H

#include "kernels/vector/f16.h"
#include "kernels/vector/tiles.h"

enum { HALVES_VECTORS = LANES < 4 ? 4 : TAP_UNIT_COLUMNS / LANES, HALVES_AHEAD = 2048 };

// Even and odd k steps have their own sums, so that the additions overlap.
INLINE void halves_tile(bool is_bf16, const tap_gemm_job *job, size_t column) {
    const uint16_t *b =
        (const uint16_t *)((const char *)job->b + column / TAP_UNIT_COLUMNS * job->panel_bytes) +
        column % TAP_UNIT_COLUMNS;
    const float *a = job->a;
    tile_sums sums;
    clear_sums(2, HALVES_VECTORS, sums);
    for (size_t k = 0; k < job->depth; k += 2) {
        __builtin_prefetch((const void *)((uintptr_t)(b + k * TAP_UNIT_COLUMNS) + HALVES_AHEAD));
        UNROLLED (i, 2) {
            if (k + i < job->depth) {
                UNROLLED (v, HALVES_VECTORS) {
                    const uint16_t *own = b + (k + i) * TAP_UNIT_COLUMNS + v * LANES;
                    sums[i][v] = vec_fma(is_bf16 ? vec_load_bf16(own) : vec_load_f16(own),
                                         vec_set(a[k + i]), sums[i][v]);
                }
            }
        }
    }
    UNROLLED (v, HALVES_VECTORS) {
        sums[0][v] += sums[1][v];
    }
    store_with_epilogue(1, HALVES_VECTORS, sums, job, column);
}

static void gemm_halves(const tap_gemm_job *job) {
    for (tap_gemm_job rest = *job; rest.rows; skip_rows(&rest, 1)) {
        for (size_t column = 0; column < job->columns; column += (size_t)HALVES_VECTORS * LANES) {
            if (job->panel->format == TAP_PANELS_BF16) {
                halves_tile(true, &rest, column);
            } else {
                halves_tile(false, &rest, column);
            }
        }
    }
}

#endif
