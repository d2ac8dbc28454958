// 8-bit codes by dot products of four lines.

#ifndef TAP_KERNELS_AVX512_CODES_H
#define TAP_KERNELS_AVX512_CODES_H

#include "kernels/avx512/dot.h"

typedef uint8_t left_code;

enum { CODES_ROWS = 6, CODES_STEP = 4, CODES_UNROLL = 8 };

INLINE int32_t sum_codes(const left_code *codes, size_t count) {
    const ivec ones = (ivec)_mm512_set1_epi8(1);
    ivec sums = {0};
    for (; count >= sizeof(ivec); count -= sizeof(ivec), codes += sizeof(ivec)) {
        sums = add_dots(sums, ivec_load(codes), ones);
    }
    sums = add_dots(sums, (ivec)_mm512_maskz_loadu_epi8((1ULL << count) - 1, codes), ones);
    return _mm512_reduce_add_epi32((__m512i)sums);
}

INLINE void add_code_lines(size_t rows, size_t vectors, size_t lines, tile_dots dots,
                           const left_code *const *a, size_t k, tile_lines b) {
    UNROLLED (group, lines / CODES_STEP) {
        ivec codes[TILE_VECTORS];
        UNROLLED (v, vectors) {
            codes[v] = ivec_load(vector_of(b, v) + group * sizeof(ivec));
        }
        UNROLLED (r, rows) {
            const ivec factors = repeat_group(a[r] + k + group * CODES_STEP);
            UNROLLED (v, vectors) {
                dots[r][v] = add_dots(dots[r][v], factors, codes[v]);
            }
        }
    }
}

#include "kernels/vector/codes.h"

#endif
