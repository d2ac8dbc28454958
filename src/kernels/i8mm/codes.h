// 8-bit codes by SMMLA, which multiplies two rows by two columns over eight k steps.

#ifndef TAP_KERNELS_I8MM_CODES_H
#define TAP_KERNELS_I8MM_CODES_H

#include "kernels/neon/bytes.h"

typedef int8_t lhs_code;

enum { CODES_MR = 6, CODES_VECTORS = NR_VECTORS, CODES_STEP = 8, CODES_UNROLL = 2 * CODES_STEP };

INLINE ivec add_codes(ivec sums, const lhs_code *codes, size_t count) {
    return add_bytes(sums, codes, count);
}

// For a pair of rows, the first's dots hold the first two columns of each vector for both rows, and
// the second's hold the other two. A row that has no partner is paired with itself.
INLINE void add_code_k_steps(size_t rows, size_t vectors, size_t k_steps, tile_dots dots,
                             const lhs_code *const *a, size_t k, tile_k_steps b) {
    const size_t pairs = tap_divide_up(rows, 2);
    UNROLLED (step, k_steps / CODES_STEP) {
        int8x16_t factors[CODES_MR / 2];
        UNROLLED (pair, pairs) {
            const size_t partner = tap_min_size(2 * pair + 1, rows - 1);
            factors[pair] = vcombine_s8(vld1_s8(a[2 * pair] + k + step * CODES_STEP),
                                        vld1_s8(a[partner] + k + step * CODES_STEP));
        }
        UNROLLED (i, 2 * vectors) {
            const int8x16_t codes =
                vld1q_s8((const int8_t *)b.at + (step * 2 * NR_VECTORS + i) * VECTOR_BYTES);
            UNROLLED (pair, pairs) {
                ivec *square = &dots[2 * pair + i % 2][i / 2];
                *square = vmmlaq_s32(*square, factors[pair], codes);
            }
        }
    }
}

#define HAS_ORDER_DOTS
INLINE void order_dots(size_t rows, size_t vectors, tile_dots dots) {
    UNROLLED (pair, tap_divide_up(rows, 2)) {
        UNROLLED (v, vectors) {
            const int64x2_t left = vreinterpretq_s64_s32(dots[2 * pair][v]);
            const int64x2_t right = vreinterpretq_s64_s32(dots[2 * pair + 1][v]);
            dots[2 * pair][v] = vreinterpretq_s32_s64(vzip1q_s64(left, right));
            dots[2 * pair + 1][v] = vreinterpretq_s32_s64(vzip2q_s64(left, right));
        }
    }
}

#include "kernels/vector/codes.h"

#endif
