// 8-bit codes by dot products of four k steps.

#ifndef TAP_KERNELS_DOTPROD_CODES_H
#define TAP_KERNELS_DOTPROD_CODES_H

#include "kernels/dotprod/dot.h"

typedef int8_t lhs_code;

enum { CODES_MR = 5, CODES_VECTORS = NR_VECTORS, CODES_STEP = 4, CODES_UNROLL = VECTOR_BYTES };

INLINE ivec add_codes(ivec sums, const lhs_code *codes, size_t count) {
    return add_bytes(sums, codes, count);
}

INLINE void add_code_k_steps(size_t rows, size_t vectors, size_t k_steps, tile_dots dots,
                             const lhs_code *const *a, size_t k, tile_k_steps b) {
    int8x16_t factors[MAX_MR];
    UNROLLED (r, rows) {
        factors[r] = k_steps == CODES_STEP ? (int8x16_t)repeat_group(a[r] + k) : vld1q_s8(a[r] + k);
    }
    UNROLLED (group, k_steps / CODES_STEP) {
        UNROLLED (v, vectors) {
            const int8x16_t codes =
                vld1q_s8((const int8_t *)b.at + (group * NR_VECTORS + v) * VECTOR_BYTES);
            UNROLLED (r, rows) {
                dots[r][v] = add_dots(dots[r][v], codes, factors[r], group);
            }
        }
    }
}

#include "kernels/vector/codes.h"

#endif
