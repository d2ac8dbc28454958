// The vector vocabulary for AVX2 with FMA. scalar/simd.h says what each word means.

#ifndef TAP_KERNELS_AVX2_SIMD_H
#define TAP_KERNELS_AVX2_SIMD_H

#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels/avx2/tile.h"

typedef float vec __attribute__((vector_size(32)));
typedef int32_t ivec __attribute__((vector_size(32)));

static inline vec vec_set(float x) {
    return _mm256_set1_ps(x);
}

static inline vec vec_load(const float *x) {
    return _mm256_loadu_ps(x);
}

static inline vec vec_set_one_of_four(const float *x, size_t i) {
    return vec_set(x[i]);
}

static inline void vec_store(float *y, vec x) {
    _mm256_storeu_ps(y, x);
}

static inline __m256i first_lanes(size_t count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
                              _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

static inline vec vec_load_few(const float *x, size_t count, float filler) {
    const __m256i mask = first_lanes(count);
    return _mm256_blendv_ps(vec_set(filler), _mm256_maskload_ps(x, mask),
                            _mm256_castsi256_ps(mask));
}

static inline void vec_store_few(float *y, vec x, size_t count) {
    _mm256_maskstore_ps(y, first_lanes(count), x);
}

static inline vec vec_load_f16(const uint16_t *x) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)x));
}

static inline vec vec_load_bf16(const uint16_t *x) {
    return (vec)_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)x)), 16);
}

static inline void vec_store_f16(uint16_t *y, vec x) {
    _mm_storeu_si128((__m128i *)y, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

static inline ivec ivec_load(const void *x) {
    return (ivec)_mm256_loadu_si256(x);
}

static inline ivec ivec_load_int8(const void *x) {
    return (ivec)_mm256_cvtepi8_epi32(_mm_loadl_epi64(x));
}

static inline __m128i pack_shorts(ivec x) {
    return _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x),
                           _mm256_extracti128_si256((__m256i)x, 1));
}

static inline ivec ivec_look_up(const void *table, ivec bytes) {
    return (ivec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table)),
                                     (__m256i)bytes);
}

static inline void ivec_store_int16(void *y, ivec x) {
    _mm_storeu_si128(y, pack_shorts(x));
}

static inline void ivec_store_int8(void *y, ivec x) {
    const __m128i shorts = pack_shorts(x);
    _mm_storel_epi64(y, _mm_packs_epi16(shorts, shorts));
}

static inline vec vec_from_ints(ivec x) {
    return _mm256_cvtepi32_ps((__m256i)x);
}

static inline ivec vec_to_ints(vec x) {
    return (ivec)_mm256_cvtps_epi32(x);
}

static inline vec vec_fma(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}

// Given the intrinsic, GCC moves the sums of an unrolled loop between registers, and spills some.
static inline vec vec_accumulate(vec sum, vec a, vec b) {
    __asm__("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
    return sum;
}

static inline vec vec_max(vec a, vec b) {
    return _mm256_max_ps(a, b);
}

static inline vec vec_min(vec a, vec b) {
    return _mm256_min_ps(a, b);
}

static inline vec vec_at_least(vec x, float bound) {
    return vec_max(vec_set(bound), x);
}

static inline vec vec_at_most(vec x, float bound) {
    return vec_min(vec_set(bound), x);
}

static inline vec vec_if_less(vec a, vec b, vec yes, vec no) {
    return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

static inline vec vec_zero_if_less(vec a, vec b, vec otherwise) {
    return _mm256_andnot_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ), otherwise);
}

static inline vec vec_keep_nan(vec x, vec otherwise) {
    return _mm256_or_ps(otherwise, _mm256_cmp_ps(x, x, _CMP_UNORD_Q));
}

static inline vec vec_abs(vec x) {
    return _mm256_andnot_ps(vec_set(-0.0F), x);
}

static inline vec vec_copy_sign(vec magnitude, vec sign) {
    return _mm256_or_ps(vec_abs(magnitude), _mm256_and_ps(vec_set(-0.0F), sign));
}

static inline vec vec_sqrt(vec x) {
    return _mm256_sqrt_ps(x);
}

static inline vec vec_round(vec x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

static inline vec vec_bits_to_exponent(vec x) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(x), 23));
}

static inline float vec_sum_lanes(vec x) {
    __m128 sum = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    sum = _mm_add_ps(sum, _mm_movehl_ps(sum, sum));
    return _mm_cvtss_f32(_mm_add_ss(sum, _mm_movehdup_ps(sum)));
}

static inline float vec_max_lanes(vec x) {
    __m128 most = _mm_max_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    most = _mm_max_ps(most, _mm_movehl_ps(most, most));
    return _mm_cvtss_f32(_mm_max_ss(most, _mm_movehdup_ps(most)));
}

static inline void vec_transpose(vec rows[LANES]) {
    vec pairs[LANES];
    vec quads[LANES];
#pragma GCC unroll 4
    for (int i = 0; i < LANES; i += 2) {
        pairs[i] = _mm256_unpacklo_ps(rows[i], rows[i + 1]);
        pairs[i + 1] = _mm256_unpackhi_ps(rows[i], rows[i + 1]);
    }
#pragma GCC unroll 2
    for (int i = 0; i < LANES; i += 4) {
        quads[i] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0x44);
        quads[i + 1] = _mm256_shuffle_ps(pairs[i], pairs[i + 2], 0xEE);
        quads[i + 2] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0x44);
        quads[i + 3] = _mm256_shuffle_ps(pairs[i + 1], pairs[i + 3], 0xEE);
    }
#pragma GCC unroll 4
    for (int i = 0; i < LANES / 2; i++) {
        rows[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

#endif
