// Blocks by widening multiplies of bytes, summed in 16 bits for as long as that cannot wrap.

#ifndef TAP_KERNELS_NEON_BLOCKS_H
#define TAP_KERNELS_NEON_BLOCKS_H

#include "kernels/neon/bytes.h"

enum { BLOCK_MR = 8, BLOCK_VECTORS = 2, BLOCK_DOTS = 1 };

// The products of `count` groups, for columns 0 and 1 and for columns 2 and 3, four lanes to each.
INLINE int16x8x2_t multiply_groups(size_t count, const int8_t *a, const int8x16_t *b) {
    int16x8x2_t sums = {0};
    UNROLLED (i, count) {
        const int8x16_t factors = (int8x16_t)repeat_group(a + i * TAP_BLOCK_GROUP);
        sums.val[0] = i ? vmlal_s8(sums.val[0], vget_low_s8(factors), vget_low_s8(b[i]))
                        : vmull_s8(vget_low_s8(factors), vget_low_s8(b[i]));
        sums.val[1] = i ? vmlal_high_s8(sums.val[1], factors, b[i]) : vmull_high_s8(factors, b[i]);
    }
    return sums;
}

// A 16-bit lane ends with 16 products of at most 15 * 127.
INLINE ivec dot_nibbles(const int8_t *a, const int8x16_t *b) {
    const int16x8x2_t sums = multiply_groups(BLOCK_GROUPS, a, b);
    return vpaddlq_s16(vpaddq_s16(sums.val[0], sums.val[1]));
}

// A 16-bit lane holds two products of at most 128 * 127.
INLINE ivec dot_bytes(const int8_t *a, const int8x16_t *b) {
    ivec sums[2];
    UNROLLED (pair, BLOCK_GROUPS / 2) {
        const int16x8x2_t products =
            multiply_groups(2, a + 2 * pair * TAP_BLOCK_GROUP, b + 2 * pair);
        UNROLLED (side, 2) {
            sums[side] = pair ? vpadalq_s16(sums[side], products.val[side])
                              : vpaddlq_s16(products.val[side]);
        }
    }
    return vpaddq_s32(sums[0], sums[1]);
}

INLINE void dot_block(size_t bits, size_t rows, size_t vectors, tile_dots dots,
                      const tap_block *const *a, const char *const *codes) {
    UNROLLED (v, vectors) {
        int8x16_t b[BLOCK_GROUPS];
        UNROLLED (group, BLOCK_GROUPS) {
            b[group] = load_block_group(bits, codes[v], group);
        }
        UNROLLED (r, rows) {
            const int8_t *own = a[r]->codes;
            dots[r][v] = bits == 4 ? dot_nibbles(own, b) + a[r]->nibble_start
                                   : dot_bytes(own, b) + TAP_DOT_BASE_BITS;
        }
    }
}

enum { SMALL_DOTS_WRAP = 0, LEVEL_BIAS = 0 };

INLINE ivec add_small_dots(ivec sums, ivec codes, ivec factors) {
    const int8x16_t a = (int8x16_t)codes;
    const int8x16_t b = (int8x16_t)factors;
    return vpadalq_s16(sums,
                       vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
}

INLINE ivec add_level_dots(ivec sums, ivec levels, ivec factors) {
    return add_small_dots(sums, levels, factors);
}

INLINE ivec widen_small_dots(ivec sums) {
    return sums;
}

#include "kernels/vector/blocks.h"
#include "kernels/vector/units.h"

#endif
