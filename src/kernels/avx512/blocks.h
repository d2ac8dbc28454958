// Blocks by dot products of four lines, in which the weights are the unsigned side.

#ifndef TAP_KERNELS_AVX512_BLOCKS_H
#define TAP_KERNELS_AVX512_BLOCKS_H

#include "kernels/avx512/dot.h"

// The sums take as many registers again.
enum { BLOCK_ROWS = 6, BLOCK_DOTS = 12 };

// Signed bytes come out 128 greater.
INLINE ivec load_block_group(size_t bits, const char *codes, size_t group) {
    if (bits == 8) {
        return ivec_load(codes + group * sizeof(ivec)) ^ (ivec)_mm512_set1_epi8(INT8_MIN);
    }
    const ivec bytes = ivec_load(codes + group / 2 * sizeof(ivec));
    return (group % 2 ? bytes >> 4 : bytes) & 0x0F0F0F0F;
}

INLINE void dot_block(size_t bits, size_t rows, size_t vectors, tile_dots dots,
                      const tap_block *const *a, const char *const *codes) {
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            dots[r][v] = bits == 8 ? vec_to_ints(vec_set(a[r]->sum) * -128.0F) : (ivec){0};
        }
    }
    UNROLLED (group, BLOCK_GROUPS) {
        ivec weights[TILE_VECTORS];
        UNROLLED (v, vectors) {
            weights[v] = load_block_group(bits, codes[v], group);
        }
        UNROLLED (r, rows) {
            const ivec factors = repeat_group(a[r]->codes + group * TAP_BLOCK_GROUP);
            UNROLLED (v, vectors) {
                dots[r][v] = add_dots(dots[r][v], weights[v], factors);
            }
        }
    }
}

#include "kernels/vector/blocks.h"

#endif
