// 8-bit codes by multiplies of 16-bit numbers, since AVX2's 8-bit multiply saturates.

#ifndef TAP_KERNELS_AVX2_CODES_H
#define TAP_KERNELS_AVX2_CODES_H

#include "kernels/vector/integer.h"

typedef int16_t lhs_code;

enum { CODES_MR = 6, CODES_VECTORS = NR_VECTORS, CODES_STEP = 2, CODES_UNROLL = 8 };

// Every register is in use, and GCC would spill if it were free to order these.
INLINE ivec add_pairs(ivec sum, __m256i a, __m256i b) {
    __m256i product;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(product)
            : "x"(a), "x"(b));
    return sum;
}

INLINE ivec add_codes(ivec sums, const lhs_code *codes, size_t count) {
    enum { SHORTS = 2 * LANES };
    size_t k = 0;
    for (; k + SHORTS <= count; k += SHORTS) {
        sums = add_pairs(sums, (__m256i)ivec_load(codes + k), _mm256_set1_epi16(1));
    }
    int32_t rest = 0;
    for (; k < count; k++) {
        rest += codes[k];
    }
    return sums + (ivec){rest};
}

INLINE void add_code_k_steps(size_t rows, size_t vectors, size_t k_steps, tile_dots dots,
                             const lhs_code *const *a, size_t k, tile_k_steps b) {
    UNROLLED (group, k_steps / CODES_STEP) {
        __m256i codes[NR_VECTORS];
        UNROLLED (v, vectors) {
            const __m128i *bytes = (const __m128i *)b.at + group * NR_VECTORS + v;
            codes[v] = _mm256_cvtepi8_epi16(_mm_loadu_si128(bytes));
        }
        UNROLLED (r, rows) {
            int32_t pair = 0;
            memcpy(&pair, a[r] + k + group * CODES_STEP, sizeof pair);
            UNROLLED (v, vectors) {
                dots[r][v] = add_pairs(dots[r][v], _mm256_set1_epi32(pair), codes[v]);
            }
        }
    }
}

#include "kernels/vector/codes.h"

#endif
