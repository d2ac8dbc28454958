// The integer GEMM kernels for dot products of unsigned by signed bytes, at any vector width. An
// instruction set first defines the tiles that codes.h and blocks.h ask for, and add_byte_dots,
// which adds to each lane the products of its four unsigned bytes with its four signed ones.

#ifndef TAP_KERNELS_VECTOR_VNNI_H
#define TAP_KERNELS_VECTOR_VNNI_H

#include "kernels/vector/integer.h"

typedef uint8_t lhs_code;

enum { CODES_STEP = 4, CODES_UNROLL = 4 * CODES_STEP };

INLINE ivec add_codes(ivec sums, const lhs_code *codes, size_t count) {
    const ivec ones = (ivec){0} + 0x01010101;
    size_t k = 0;
    for (; k + sizeof sums <= count; k += sizeof sums) {
        sums = add_byte_dots(sums, ivec_load(codes + k), ones);
    }
    if (k + CODES_STEP <= count) {
        const size_t groups = (count - k) / CODES_STEP;
        sums = add_byte_dots(sums, (ivec)vec_load_few((const float *)(codes + k), groups, 0), ones);
        k += groups * CODES_STEP;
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
        ivec codes[MOST_TILE_VECTORS];
        UNROLLED (v, vectors) {
            codes[v] = ivec_load(vector_of(b, v) + group * CODES_STEP * NR);
        }
        UNROLLED (r, rows) {
            const ivec factors = repeat_group(a[r] + k + group * CODES_STEP);
            UNROLLED (v, vectors) {
                dots[r][v] = add_byte_dots(dots[r][v], factors, codes[v]);
            }
        }
    }
}

// The weights are the unsigned operand, so signed bytes are raised by 128.
INLINE ivec unsigned_group(size_t bits, const char *codes, size_t group) {
    const ivec bytes = ivec_load(codes + group * bits / 8 * TAP_BLOCK_GROUP * NR);
    return bits == 8 ? bytes ^ ~0x7F7F7F7F : (group % 2 ? bytes >> 4 : bytes) & 0x0F0F0F0F;
}

INLINE void dot_block(size_t bits, size_t rows, size_t vectors, tile_dots dots,
                      const tap_block *const *a, const char *const *codes) {
    UNROLLED (r, rows) {
        UNROLLED (v, vectors) {
            dots[r][v] = repeat_group(bits == 8 ? &a[r]->byte_start : &a[r]->nibble_start);
        }
    }
    UNROLLED (group, BLOCK_GROUPS) {
        ivec weights[MOST_TILE_VECTORS];
        UNROLLED (v, vectors) {
            weights[v] = unsigned_group(bits, codes[v], group);
        }
        UNROLLED (r, rows) {
            const ivec factors = group_of(a[r], group);
            UNROLLED (v, vectors) {
                dots[r][v] = add_byte_dots(dots[r][v], weights[v], factors);
            }
        }
    }
}

enum { SMALL_DOTS_WRAP = 0, LEVEL_BIAS = 128 };

INLINE ivec add_small_dots(ivec sums, ivec codes, ivec factors) {
    return add_byte_dots(sums, codes, factors);
}

INLINE ivec add_level_dots(ivec sums, ivec levels, ivec factors) {
    return add_byte_dots(sums, levels ^ ~0x7F7F7F7F, factors);
}

INLINE ivec widen_small_dots(ivec sums) {
    return sums;
}

#include "kernels/vector/blocks.h"
#include "kernels/vector/codes.h"
#include "kernels/vector/units.h"

static void add_vnni_kernels(tap_kernels *kernels) {
    kernels->codes = (tap_gemm_kernel){
        gemm_codes, CODES_MR, TAP_UINT8, {TAP_PANELS_CODES, NR, CODES_STEP, CODES_STEP}};
    kernels->units = (tap_gemm_kernel)UNITS_KERNEL;
    kernels->blocks4 = (tap_gemm_kernel){
        gemm_blocks4, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS4, NR, TAP_BLOCK_GROUP}};
    kernels->blocks8 = (tap_gemm_kernel){
        gemm_blocks8, BLOCK_MR, TAP_INT8, {TAP_PANELS_BLOCKS8, NR, TAP_BLOCK_GROUP}};
}

#endif
