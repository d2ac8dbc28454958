// Blocks by dot products of four k steps.

#ifndef TAP_KERNELS_DOTPROD_BLOCKS_H
#define TAP_KERNELS_DOTPROD_BLOCKS_H

#include "kernels/dotprod/dot.h"

// 16 registers hold the sums, and 8 the unpacked weights of one vector, which every row then meets.
enum { BLOCK_MR = 8, BLOCK_VECTORS = 2, BLOCK_DOTS = 2 };

INLINE void dot_block(size_t bits, size_t rows, size_t vectors, tile_dots dots,
                      const tap_block *const *a, const char *const *codes) {
    UNROLLED (group, BLOCK_GROUPS) {
        UNROLLED (v, vectors) {
            const int8x16_t b = load_block_group(bits, codes[v], group);
            UNROLLED (r, rows) {
                if (!group) {
                    dots[r][v] = bits == 4 ? (ivec){0} + a[r]->nibble_start : load_dot_base();
                }
                const int8x16_t factors = vld1q_s8(a[r]->codes + group / LANES * VECTOR_BYTES);
                dots[r][v] = add_dots(dots[r][v], b, factors, group % LANES);
            }
        }
    }
}

#include "kernels/vector/blocks.h"

#endif
