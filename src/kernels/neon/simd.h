// The vector vocabulary for ARMv8.0's NEON. scalar/simd.h says what each word means.

#ifndef TAP_KERNELS_NEON_SIMD_H
#define TAP_KERNELS_NEON_SIMD_H

#include <arm_neon.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef float vec __attribute__((vector_size(16)));
typedef int32_t ivec __attribute__((vector_size(16)));

// 20 sums, 4 vectors of b and one of each row of a fit in the 32 registers.
enum { LANES = 4, NR_VECTORS = 4, FLOAT_MR = 5, FLOAT_VECTORS = 4, NARROW_VECTORS = 1 };
enum { HAS_MASKS = 0 };

static inline vec vec_set(float x) {
    return vdupq_n_f32(x);
}

static inline vec vec_load(const float *x) {
    return vld1q_f32(x);
}

// The four share one load, and a multiply takes its lane from that. The empty statement keeps the
// compiler from narrowing the load to that lane.
static inline vec vec_set_one_of_four(const float *x, size_t i) {
    vec four = vec_load(x);
    __asm__("" : "+w"(four));
    return vec_set(four[i]);
}

static inline void vec_store(float *y, vec x) {
    vst1q_f32(y, x);
}

static inline vec vec_load_few(const float *x, size_t count, float filler) {
    return (vec){count > 0 ? x[0] : filler, count > 1 ? x[1] : filler, count > 2 ? x[2] : filler,
                 filler};
}

static inline void vec_store_few(float *y, vec x, size_t count) {
    if (count > 0) {
        y[0] = x[0];
    }
    if (count > 1) {
        y[1] = x[1];
    }
    if (count > 2) {
        y[2] = x[2];
    }
}

static inline vec vec_load_f16(const uint16_t *x) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(x)));
}

static inline vec vec_load_bf16(const uint16_t *x) {
    return vreinterpretq_f32_u32(vshll_n_u16(vld1_u16(x), 16));
}

static inline void vec_store_f16(uint16_t *y, vec x) {
    vst1_u16(y, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

static inline ivec ivec_load(const void *x) {
    return vreinterpretq_s32_s8(vld1q_s8(x));
}

static inline ivec ivec_load_int8(const void *x) {
    int32_t bytes = 0;
    memcpy(&bytes, x, sizeof bytes);
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(bytes)))));
}

static inline ivec ivec_look_up(const void *table, ivec bytes) {
    return vreinterpretq_s32_s8(vqtbl1q_s8(vld1q_s8(table), vreinterpretq_u8_s32(bytes)));
}

static inline void ivec_store_int16(void *y, ivec x) {
    vst1_s8(y, vreinterpret_s8_s16(vmovn_s32(x)));
}

static inline void ivec_store_int8(void *y, ivec x) {
    const int16x4_t shorts = vmovn_s32(x);
    const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
    memcpy(y, &bytes, LANES);
}

static inline vec vec_from_ints(ivec x) {
    return vcvtq_f32_s32(x);
}

static inline ivec vec_to_ints(vec x) {
    return vcvtnq_s32_f32(x);
}

static inline vec vec_fma(vec a, vec b, vec c) {
    return vfmaq_f32(c, a, b);
}

static inline vec vec_accumulate(vec sum, vec a, vec b) {
    return vfmaq_f32(sum, a, b);
}

static inline vec vec_if_less(vec a, vec b, vec yes, vec no) {
    return vbslq_f32(vcltq_f32(a, b), yes, no);
}

// FMAX would keep a NaN in `a`, and FMAXNM would drop one in `b`.
static inline vec vec_max(vec a, vec b) {
    return vec_if_less(b, a, a, b);
}

static inline vec vec_min(vec a, vec b) {
    return vec_if_less(a, b, a, b);
}

// One instruction within a loop. A bound of NaN is replaced outside it.
static inline vec vec_at_least(vec x, float bound) {
    return vmaxq_f32(x, vec_set(fmaxf(bound, -INFINITY)));
}

static inline vec vec_at_most(vec x, float bound) {
    return vminq_f32(x, vec_set(fminf(bound, INFINITY)));
}

static inline vec vec_zero_if_less(vec a, vec b, vec otherwise) {
    return (vec)((ivec)otherwise & ~(a < b));
}

static inline vec vec_keep_nan(vec x, vec otherwise) {
    return vbslq_f32(vceqq_f32(x, x), otherwise, x);
}

static inline vec vec_abs(vec x) {
    return vabsq_f32(x);
}

static inline vec vec_copy_sign(vec magnitude, vec sign) {
    return vbslq_f32(vdupq_n_u32(0x80000000), sign, magnitude);
}

static inline vec vec_sqrt(vec x) {
    return vsqrtq_f32(x);
}

static inline vec vec_round(vec x) {
    return vrndnq_f32(x);
}

static inline vec vec_bits_to_exponent(vec x) {
    return (vec)(vreinterpretq_u32_f32(x) << 23);
}

static inline float vec_sum_lanes(vec x) {
    return vaddvq_f32(x);
}

static inline float vec_max_lanes(vec x) {
    return vmaxvq_f32(x);
}

static inline void vec_transpose(vec rows[LANES]) {
    const float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    const float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

#endif
