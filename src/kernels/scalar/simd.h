// The vector vocabulary of src/kernels/vector, one lane wide. It also states what each word means.

#ifndef TAP_KERNELS_SCALAR_SIMD_H
#define TAP_KERNELS_SCALAR_SIMD_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/half.h"

// Both take C's arithmetic operators.
typedef float vec;
typedef int32_t ivec;

// A panel is NR_VECTORS wide. A tile of floats is FLOAT_MR by FLOAT_VECTORS, which is whole panels,
// or 8 rows by NARROW_VECTORS if the matrix is no wider than that.
enum { LANES = 1, NR_VECTORS = 4, FLOAT_MR = 4, FLOAT_VECTORS = 4, NARROW_VECTORS = 1 };
// Whether vec_load_few and vec_store_few cost no more than whole vectors, and take a count of
// LANES.
enum { HAS_MASKS = 0 };

static inline vec vec_set(float x) {
    return x;
}

static inline vec vec_load(const float *x) {
    return *x;
}

// vec_set(x[i]), for a constant i below 4, where all four are wanted in turn.
static inline vec vec_set_one_of_four(const float *x, size_t i) {
    return x[i];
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

static inline vec vec_load_f16(const uint16_t *x) {
    return tap_half_to_float(*x);
}

static inline vec vec_load_bf16(const uint16_t *x) {
    return tap_bfloat_to_float(*x);
}

static inline void vec_store_f16(uint16_t *y, vec x) {
    *y = tap_half_from_real(x);
}

// Integers may lie at any alignment.
static inline ivec ivec_load(const void *x) {
    ivec value = 0;
    memcpy(&value, x, sizeof value);
    return value;
}

static inline ivec ivec_load_int8(const void *x) {
    return (*(const uint8_t *)x ^ 0x80) - 0x80;
}

// Replaces each byte, which is below 16, by that byte of the table.
static inline ivec ivec_look_up(const void *table, ivec bytes) {
    for (uint8_t *each = (uint8_t *)&bytes; each < (uint8_t *)(&bytes + 1); each++) {
        *each = ((const uint8_t *)table)[*each];
    }
    return bytes;
}

// For values that fit.
static inline void ivec_store_int16(void *y, ivec x) {
    memcpy(y, &(int16_t){(int16_t)x}, sizeof(int16_t));
}

static inline void ivec_store_int8(void *y, ivec x) {
    *(int8_t *)y = (int8_t)x;
}

static inline vec vec_from_ints(ivec x) {
    return (float)x;
}

// To the nearest, ties to even, for values that fit.
static inline ivec vec_to_ints(vec x) {
    return (ivec)lrintf(x);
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

// The same as vec_max(bound, x) and vec_min(bound, x), but for the sign of a zero. They are cheaper
// on some instruction sets, if the bound does not change within a loop.
static inline vec vec_at_least(vec x, float bound) {
    return vec_max(bound, x);
}

static inline vec vec_at_most(vec x, float bound) {
    return vec_min(bound, x);
}

// a < b ? yes : no
static inline vec vec_if_less(vec a, vec b, vec yes, vec no) {
    return a < b ? yes : no;
}

// a < b ? 0 : otherwise
static inline vec vec_zero_if_less(vec a, vec b, vec otherwise) {
    return a < b ? 0 : otherwise;
}

// NaN where `x` is, else `otherwise`.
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

// To the nearest integer, ties to even, for magnitudes below 2^22.
static inline vec vec_round(vec x) {
    return (x + 0x1.8p23F) - 0x1.8p23F;
}

// The float whose sign and exponent are the lowest nine bits of `x`, and whose fraction is zero.
static inline vec vec_bits_to_exponent(vec x) {
    uint32_t bits = 0;
    memcpy(&bits, &x, sizeof bits);
    bits <<= 23;
    memcpy(&x, &bits, sizeof x);
    return x;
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
