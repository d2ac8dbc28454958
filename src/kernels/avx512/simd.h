// The vector vocabulary for AVX-512 (F, BW, DQ and VL). scalar/simd.h says what each word means.

#ifndef TAP_KERNELS_AVX512_SIMD_H
#define TAP_KERNELS_AVX512_SIMD_H

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels/avx512/tile.h"

typedef float vec __attribute__((vector_size(64)));
typedef int32_t ivec __attribute__((vector_size(64)));

static inline vec vec_set(float x) {
    return _mm512_set1_ps(x);
}

static inline vec vec_load(const float *x) {
    return _mm512_loadu_ps(x);
}

static inline vec vec_set_one_of_four(const float *x, size_t i) {
    return vec_set(x[i]);
}

static inline void vec_store(float *y, vec x) {
    _mm512_storeu_ps(y, x);
}

static inline __mmask16 first_lanes(size_t count) {
    return (__mmask16)((1U << count) - 1);
}

static inline vec vec_load_few(const float *x, size_t count, float filler) {
    return _mm512_mask_loadu_ps(vec_set(filler), first_lanes(count), x);
}

static inline void vec_store_few(float *y, vec x, size_t count) {
    _mm512_mask_storeu_ps(y, first_lanes(count), x);
}

static inline vec vec_load_f16(const uint16_t *x) {
    return _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)x));
}

static inline vec vec_load_bf16(const uint16_t *x) {
    return (vec)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)x)), 16);
}

static inline void vec_store_f16(uint16_t *y, vec x) {
    _mm256_storeu_si256((__m256i *)y,
                        _mm512_maskz_cvtps_ph(UINT16_MAX, x, _MM_FROUND_TO_NEAREST_INT));
}

static inline ivec ivec_load(const void *x) {
    return (ivec)_mm512_loadu_si512(x);
}

static inline ivec ivec_load_int8(const void *x) {
    return (ivec)_mm512_cvtepi8_epi32(_mm_loadu_si128(x));
}

static inline ivec ivec_look_up(const void *table, ivec bytes) {
    return (ivec)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(table)),
                                     (__m512i)bytes);
}

static inline void ivec_store_int16(void *y, ivec x) {
    _mm256_storeu_si256(y, _mm512_cvtepi32_epi16((__m512i)x));
}

static inline void ivec_store_int8(void *y, ivec x) {
    _mm_storeu_si128(y, _mm512_cvtepi32_epi8((__m512i)x));
}

static inline vec vec_from_ints(ivec x) {
    return _mm512_cvtepi32_ps((__m512i)x);
}

static inline ivec vec_to_ints(vec x) {
    return (ivec)_mm512_cvtps_epi32(x);
}

static inline vec vec_fma(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}

// Given the intrinsic, GCC moves the sums of an unrolled loop between registers, and spills some.
static inline vec vec_accumulate(vec sum, vec a, vec b) {
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
}

static inline vec vec_max(vec a, vec b) {
    return _mm512_max_ps(a, b);
}

static inline vec vec_min(vec a, vec b) {
    return _mm512_min_ps(a, b);
}

static inline vec vec_at_least(vec x, float bound) {
    return vec_max(vec_set(bound), x);
}

static inline vec vec_at_most(vec x, float bound) {
    return vec_min(vec_set(bound), x);
}

static inline vec vec_if_less(vec a, vec b, vec yes, vec no) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

static inline vec vec_zero_if_less(vec a, vec b, vec otherwise) {
    return _mm512_maskz_mov_ps(_mm512_cmp_ps_mask(a, b, _CMP_NLT_UQ), otherwise);
}

static inline vec vec_keep_nan(vec x, vec otherwise) {
    return _mm512_mask_mov_ps(otherwise, _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q), x);
}

static inline vec vec_abs(vec x) {
    return _mm512_abs_ps(x);
}

static inline vec vec_copy_sign(vec magnitude, vec sign) {
    return _mm512_or_ps(vec_abs(magnitude), _mm512_and_ps(vec_set(-0.0F), sign));
}

static inline vec vec_sqrt(vec x) {
    return _mm512_sqrt_ps(x);
}

static inline vec vec_round(vec x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

static inline vec vec_bits_to_exponent(vec x) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(x), 23));
}

static inline float vec_sum_lanes(vec x) {
    return _mm512_reduce_add_ps(x);
}

static inline float vec_max_lanes(vec x) {
    return _mm512_reduce_max_ps(x);
}

// Transposes each 4 by 4 square of elements, and then the 4 by 4 square of those squares.
static inline void vec_transpose(vec rows[LANES]) {
    vec pairs[LANES];
    vec quads[LANES];
#pragma GCC unroll 8
    for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm512_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 4) {
        quads[i] = _mm512_shuffle_ps(pairs[i], pairs[i + 2], 0x44);
        quads[i + 1] = _mm512_shuffle_ps(pairs[i], pairs[i + 2], 0xEE);
        quads[i + 2] = _mm512_shuffle_ps(pairs[i + 1], pairs[i + 3], 0x44);
        quads[i + 3] = _mm512_shuffle_ps(pairs[i + 1], pairs[i + 3], 0xEE);
    }
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++) {
        const vec even_top = _mm512_shuffle_f32x4(quads[i], quads[i + 4], 0x88);
        const vec odd_top = _mm512_shuffle_f32x4(quads[i], quads[i + 4], 0xDD);
        const vec even_bottom = _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0x88);
        const vec odd_bottom = _mm512_shuffle_f32x4(quads[i + 8], quads[i + 12], 0xDD);
        rows[i] = _mm512_shuffle_f32x4(even_top, even_bottom, 0x88);
        rows[i + 4] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0x88);
        rows[i + 8] = _mm512_shuffle_f32x4(even_top, even_bottom, 0xDD);
        rows[i + 12] = _mm512_shuffle_f32x4(odd_top, odd_bottom, 0xDD);
    }
}

#endif
