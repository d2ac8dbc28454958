// 8-bit codes by widening multiplies of 16-bit numbers. Two products of bytes would not fit in 16
// bits, so multiplying bytes would take as many instructions.

#ifndef TAP_KERNELS_NEON_CODES_H
#define TAP_KERNELS_NEON_CODES_H

#include "kernels/vector/integer.h"

typedef int16_t lhs_code;

enum { CODES_MR = 5, CODES_VECTORS = NR_VECTORS, CODES_STEP = 1, CODES_UNROLL = 8 };

INLINE ivec add_codes(ivec sums, const lhs_code *codes, size_t count) {
    size_t k = 0;
    for (; k + CODES_UNROLL <= count; k += CODES_UNROLL) {
        sums = vpadalq_s16(sums, vld1q_s16(codes + k));
    }
    int32_t rest = 0;
    for (; k < count; k++) {
        rest += codes[k];
    }
    return sums + (ivec){rest};
}

// Adds the products of eight columns with one lane of `a`. These instructions take that lane only
// from the first 16 registers, and with intrinsics GCC keeps sums there and spills.
#define ADD_BY_LANE(lane)                                                                          \
    case lane:                                                                                     \
        __asm__("smlal %0.4s, %2.4h, %3.h[" #lane "]\n\tsmlal2 %1.4s, %2.8h, %3.h[" #lane "]"      \
                : "+&w"(dots[0]), "+w"(dots[1])                                                    \
                : "w"(b), "x"(a));                                                                 \
        break;

INLINE void add_by_lane(ivec dots[2], int16x8_t b, int16x8_t a, size_t lane) {
    switch (lane) {
        ADD_BY_LANE(0)
        ADD_BY_LANE(1)
        ADD_BY_LANE(2)
        ADD_BY_LANE(3)
        ADD_BY_LANE(4)
        ADD_BY_LANE(5)
        ADD_BY_LANE(6)
        ADD_BY_LANE(7)
    }
}

INLINE void add_code_k_steps(size_t rows, size_t vectors, size_t k_steps, tile_dots dots,
                             const lhs_code *const *a, size_t k, tile_k_steps b) {
    int16x8_t factors[MAX_MR];
    UNROLLED (r, rows) {
        factors[r] = k_steps == 1 ? vld1q_dup_s16(a[r] + k) : vld1q_s16(a[r] + k);
    }
    UNROLLED (i, k_steps) {
        const int8x16_t k_step = vld1q_s8((const int8_t *)b.at + i * NR);
        const int16x8_t sides[] = {vmovl_s8(vget_low_s8(k_step)), vmovl_high_s8(k_step)};
        UNROLLED (side, vectors / 2) {
            UNROLLED (r, rows) {
                add_by_lane(dots[r] + 2 * side, sides[side], factors[r], i);
            }
        }
    }
}

#include "kernels/vector/codes.h"

#endif
