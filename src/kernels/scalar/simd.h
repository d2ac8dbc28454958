// The vector vocabulary of src/kernels/vector, one lane wide. It also states what each word means.

#ifndef TAP_KERNELS_SCALAR_SIMD_H
#define TAP_KERNELS_SCALAR_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/half.h"

typedef float vec;

enum { LANES = 1, GEMM_ROWS = 4, GEMM_VECTORS = 4 };

static inline vec vec_set(float x) {
    return x;
}

static inline vec vec_load(const float *x) {
    return *x;
}

static inline void vec_store(float *y, vec x) {
    *y = x;
}

// The first `count` lanes, for a count below LANES. The other lanes are `filler`.
static inline vec vec_load_few(const float *x, size_t count, float filler) {
    return count ? *x : filler;
}

static inline void vec_store_few(float *y, vec x, size_t count) {
    if (count) {
        *y = x;
    }
}

static inline vec vec_load_halves(const uint16_t *x) {
    return tap_half_to_float(*x);
}

static inline void vec_store_halves(uint16_t *y, vec x) {
    *y = tap_half_from_real(x);
}

// One signed integer from each of LANES bytes: the whole byte, or one half of it.
static inline vec vec_load_int8(const int8_t *x) {
    return *x;
}

static inline vec vec_load_low_int4(const int8_t *x) {
    return (float)(((*x & 0xF) ^ 8) - 8);
}

static inline vec vec_load_high_int4(const int8_t *x) {
    return (float)(*x >> 4);
}

// a * b + c
static inline vec vec_fma(vec a, vec b, vec c) {
    return a * b + c;
}

// The same, for a sum that should stay in its register.
static inline vec vec_accumulate(vec sum, vec a, vec b) {
    return vec_fma(a, b, sum);
}

// If either is NaN, these give `b`.
static inline vec vec_max(vec a, vec b) {
    return a > b ? a : b;
}

static inline vec vec_min(vec a, vec b) {
    return a < b ? a : b;
}

// a < b ? yes : no
static inline vec vec_if_less(vec a, vec b, vec yes, vec no) {
    return a < b ? yes : no;
}

// `x` where it is NaN, else `otherwise`.
static inline vec vec_keep_nan(vec x, vec otherwise) {
    return isnan(x) ? x : otherwise;
}

static inline vec vec_abs(vec x) {
    return fabsf(x);
}

static inline vec vec_copy_sign(vec magnitude, vec sign) {
    return copysignf(magnitude, sign);
}

static inline vec vec_sqrt(vec x) {
    return sqrtf(x);
}

// To a nearest integer, for magnitudes below 2^22.
static inline vec vec_round(vec x) {
    return (x + 0x1.8p23F) - 0x1.8p23F;
}

// 2^n, for an integer n from -126 to 127. Any other n, or NaN, gives some float.
static inline vec vec_power_of_two(vec n) {
    const float biased = n + (0x1p23F + 127);
    uint32_t bits = 0;
    memcpy(&bits, &biased, sizeof bits);
    bits <<= 23;
    memcpy(&n, &bits, sizeof n);
    return n;
}

static inline float vec_sum_lanes(vec x) {
    return x;
}

static inline float vec_max_lanes(vec x) {
    return x;
}

// Transposes a square of LANES vectors in place.
static inline void vec_transpose(const vec rows[LANES]) {
    (void)rows;
}

#endif
