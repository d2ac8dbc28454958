// The GEMM tile. Its loops over rows and vectors are unrolled, which keeps the sums in registers.

#ifndef TAP_KERNELS_VECTOR_GEMM_H
#define TAP_KERNELS_VECTOR_GEMM_H

#include "kernels/vector/maths.h"

enum { GEMM_COLUMNS = GEMM_VECTORS * LANES };

_Static_assert((int)GEMM_ROWS <= (int)TAP_GEMM_MAX_ROWS &&
                   (int)GEMM_COLUMNS <= (int)TAP_GEMM_MAX_COLUMNS,
               "callers size their buffers by these");

#define EACH_ROW(r) _Pragma("GCC unroll 8") for (size_t r = 0; (r) < rows; (r)++)
#define EACH_VECTOR(v) _Pragma("GCC unroll 4") for (size_t v = 0; (v) < GEMM_VECTORS; (v)++)

typedef vec gemm_sums[GEMM_ROWS][GEMM_VECTORS];

INLINE void gemm_step(size_t rows, gemm_sums sums, const float *const *a, size_t k,
                      const float *b) {
    vec panel[GEMM_VECTORS];
    EACH_VECTOR (v) {
        panel[v] = vec_load(b + v * LANES);
    }
    EACH_ROW (r) {
        const vec factor = vec_set(a[r][k]);
        EACH_VECTOR (v) {
            sums[r][v] = vec_accumulate(sums[r][v], factor, panel[v]);
        }
    }
}

INLINE void gemm_accumulate(size_t rows, gemm_sums sums, const tap_gemm_tile *tile) {
    enum { UNROLL = 4 };
    const float *b = tile->b;
    uintptr_t upcoming = tile->upcoming;
    const size_t depth = tile->depth;
    for (size_t segment = 0; segment < tile->segments; segment++) {
        const float *a[GEMM_ROWS];
        EACH_ROW (r) {
            a[r] = tile->a[segment * GEMM_ROWS + r];
        }
        size_t k = 0;
        for (; k + UNROLL <= depth; k += UNROLL) {
            __builtin_prefetch((const void *)upcoming, 0, 2);
            upcoming += tile->upcoming_step;
#pragma GCC unroll 4
            for (size_t i = 0; i < UNROLL; i++, b += GEMM_COLUMNS) {
                gemm_step(rows, sums, a, k + i, b);
            }
        }
        for (; k < depth; k++, b += GEMM_COLUMNS) {
            gemm_step(rows, sums, a, k, b);
        }
    }
}

INLINE void gemm_finish(size_t rows, gemm_sums sums, const tap_gemm_tile *tile, size_t columns) {
    const float *const bias = tile->bias;
    const float *const residual = tile->residual;
    float *const c = tile->c;
    const size_t stride = tile->c_stride;
    const float low = tile->low;
    const float high = tile->high;
    EACH_VECTOR (v) {
        const size_t first = v * LANES;
        if (first >= columns) {
            break;
        }
        const size_t left = columns - first;
        const vec shift = bias ? load_some(bias + first, left) : vec_set(0);
        EACH_ROW (r) {
            vec sum = sums[r][v] + shift;
            if (residual) {
                sum += load_some(residual + r * stride + first, left);
            }
            store_some(c + r * stride + first, vec_clamp(sum, low, high), left);
        }
    }
}

INLINE void gemm_rows(size_t rows, const tap_gemm_tile *tile) {
    gemm_sums sums;
    EACH_ROW (r) {
        EACH_VECTOR (v) {
            sums[r][v] = vec_set(0);
        }
    }
    gemm_accumulate(rows, sums, tile);
    if (tile->columns == GEMM_COLUMNS) {
        gemm_finish(rows, sums, tile, GEMM_COLUMNS);
    } else {
        gemm_finish(rows, sums, tile, tile->columns);
    }
}

static void gemm(const tap_gemm_tile *tile) {
#define WITH_ROWS(count)                                                                           \
    if ((count) <= GEMM_ROWS && tile->rows == (count)) {                                           \
        gemm_rows(count, tile);                                                                    \
    }
    WITH_ROWS(6)
    WITH_ROWS(5)
    WITH_ROWS(4)
    WITH_ROWS(3)
    WITH_ROWS(2)
    WITH_ROWS(1)
#undef WITH_ROWS
}

#endif
