// Blocks by the multiply of unsigned by signed bytes, on ranges in which it cannot saturate.

#ifndef TAP_KERNELS_AVX2_BLOCKS_H
#define TAP_KERNELS_AVX2_BLOCKS_H

#include "kernels/vector/integer.h"

enum { BLOCK_MR = 4, BLOCK_VECTORS = NR_VECTORS, BLOCK_DOTS = 8 };

typedef __m256i block_dots[BLOCK_MR][NR_VECTORS];

INLINE __m256i load_k_step(const char *codes, size_t k_step) {
    return _mm256_loadu_si256((const __m256i *)codes + k_step * NR_VECTORS);
}

INLINE __m256i widen_pairs(__m256i shorts) {
    return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1));
}

// Keeps GCC from regrouping a chain of integer sums, which would take more registers than exist.
INLINE __m256i settle(__m256i sum) {
    __asm__ volatile("" : "+x"(sum));
    return sum;
}

// A 16-bit lane sums 16 products of at most 15 * 127, so it holds a whole block.
INLINE void dot_nibbles(size_t rows, size_t vectors, block_dots dots, const tap_block *const *a,
                        const char *const *b) {
    UNROLLED (group, BLOCK_GROUPS) {
        __m256i codes[NR_VECTORS];
        UNROLLED (v, vectors) {
            const __m256i bytes = load_k_step(b[v], group / 2);
            codes[v] = (group % 2 ? _mm256_srli_epi16(bytes, 4) : bytes) & _mm256_set1_epi8(0xF);
        }
        UNROLLED (r, rows) {
            UNROLLED (v, vectors) {
                const __m256i pairs =
                    _mm256_maddubs_epi16(codes[v], (__m256i)group_of(a[r], group));
                dots[r][v] = settle(group ? _mm256_add_epi16(dots[r][v], pairs) : pairs);
            }
        }
    }
}

// The weights hand their signs to the activations. A pair of products is at most 2 * 128 * 127.
INLINE void dot_bytes(size_t rows, size_t vectors, block_dots dots, const tap_block *const *a,
                      const char *const *b) {
    UNROLLED (group, BLOCK_GROUPS) {
        UNROLLED (v, vectors) {
            const __m256i codes = load_k_step(b[v], group);
            const __m256i sizes = _mm256_abs_epi8(codes);
            UNROLLED (r, rows) {
                const __m256i factors = _mm256_sign_epi8((__m256i)group_of(a[r], group), codes);
                const __m256i quads = widen_pairs(_mm256_maddubs_epi16(sizes, factors));
                dots[r][v] = settle(group ? _mm256_add_epi32(dots[r][v], quads) : quads);
            }
        }
    }
}

INLINE void dot_block(size_t bits, size_t rows, size_t vectors, tile_dots dots,
                      const tap_block *const *a, const char *const *codes) {
    block_dots sums;
    if (bits == 4) {
        dot_nibbles(rows, vectors, sums, a, codes);
    } else {
        dot_bytes(rows, vectors, sums, a, codes);
    }
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            dots[r][v] = bits == 4 ? (ivec)widen_pairs(sums[r][v]) + a[r]->nibble_start
                                   : (ivec)sums[r][v] + TAP_DOT_BASE_BITS;
        }
    }
}

enum { SMALL_DOTS_WRAP = 1, LEVEL_BIAS = 0 };

INLINE ivec add_small_dots(ivec sums, ivec codes, ivec factors) {
    return (ivec)settle(
        _mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16((__m256i)codes, (__m256i)factors)));
}

INLINE ivec add_level_dots(ivec sums, ivec levels, ivec factors) {
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)levels),
                                               _mm256_sign_epi8((__m256i)factors, (__m256i)levels));
    return (ivec)settle(_mm256_add_epi32((__m256i)sums, widen_pairs(pairs)));
}

INLINE ivec widen_small_dots(ivec sums) {
    return (ivec)widen_pairs((__m256i)sums);
}

#include "kernels/vector/blocks.h"
#include "kernels/vector/units.h"

#endif
