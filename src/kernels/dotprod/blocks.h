// Blocks by dot products of four k steps.

#ifndef TAP_KERNELS_DOTPROD_BLOCKS_H
#define TAP_KERNELS_DOTPROD_BLOCKS_H

#include "kernels/dotprod/dot.h"

// Four rows take 16 registers for their sums and 8 for their codes.
enum { BLOCK_MR = 4, BLOCK_DOTS = 4 };

INLINE void dot_block(size_t bits, size_t rows, size_t vectors, tile_dots dots,
                      const tap_block *const *a, const char *const *codes) {
    UNROLLED (group, BLOCK_GROUPS) {
        UNROLLED (v, vectors) {
            const int8x16_t b = load_block_group(bits, codes[v], group);
            UNROLLED (r, rows) {
                const int8x16_t factors = vld1q_s8(a[r]->codes + group / LANES * VECTOR_BYTES);
                dots[r][v] = add_dots(group ? dots[r][v] : (ivec){0}, b, factors, group % LANES);
            }
        }
    }
}

#include "kernels/vector/blocks.h"

#endif
