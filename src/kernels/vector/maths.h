// Vector maths. Each polynomial is a minimax fit of relative error over the range that it names.
// All of these turn NaN into NaN.

#ifndef TAP_KERNELS_VECTOR_MATHS_H
#define TAP_KERNELS_VECTOR_MATHS_H

#include <math.h>

#include "base/numbers.h"
#include "kernels/kernels.h"

#define INLINE static inline __attribute__((always_inline))

// A loop whose count is a small constant once its function is inlined. With a sanitizer's checks
// or an emulation's loops in every copy, it would take minutes to compile.
#if defined(TAP_SANITIZES) || defined(TAP_EMULATES_SIMD)
#define UNROLLED(i, count) for (size_t i = 0; (i) < (count); (i)++)
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 32") for (size_t i = 0; (i) < (count); (i)++)
#endif

// These take any count: LANES or more is a whole vector.
INLINE vec load_some(const float *x, size_t count) {
    if (HAS_MASKS && !__builtin_constant_p(count)) {
        return vec_load_few(x, tap_min_size(count, LANES), 0);
    }
    return count >= LANES ? vec_load(x) : vec_load_few(x, count, 0);
}

INLINE void store_some(float *y, vec x, size_t count) {
    if (HAS_MASKS && !__builtin_constant_p(count)) {
        vec_store_few(y, x, tap_min_size(count, LANES));
    } else if (count >= LANES) {
        vec_store(y, x);
    } else {
        vec_store_few(y, x, count);
    }
}

INLINE vec vec_clamp(vec x, float low, float high) {
    return vec_at_most(vec_at_least(x, low), high);
}

INLINE vec vec_clamp_nan_low(vec x, float low, float high) {
    return vec_min(vec_max(x, vec_set(low)), vec_set(high));
}

INLINE vec vec_max_or_nan(vec a, vec b) {
    return vec_keep_nan(a, vec_max(a, b));
}

// Whether vec_steps may multiply by the inverse of `scale`, with no overflow or underflow. Plain C
// may have no fused multiply-add.
INLINE bool has_safe_inverse(float scale) {
    return LANES > 1 && scale > 0x1p-64F && scale < 0x1p64F;
}

// What rounds to the same whole number as x / scale, clamped to two whole numbers, with NaN as
// `low`. One correction by the remainder makes a product with the inverse the rounded quotient
// (Brisebarre, Muller and Raina, 2004).
INLINE vec vec_steps(vec x, float scale, float low, float high, bool multiplies) {
    if (!multiplies) {
        return vec_clamp_nan_low(x / scale, low, high);
    }
    const vec inverse = vec_set(1 / scale);
    const vec bounded = vec_clamp_nan_low(x, low * scale, high * scale);
    const vec rough = bounded * inverse;
    return vec_fma(vec_fma(rough, vec_set(-scale), bounded), inverse, rough);
}

// For `count` sums from `column`, which lie at `offset` in the result.
INLINE vec apply_epilogue(vec sum, const tap_kernel_epilogue *epilogue, size_t column,
                          size_t offset, size_t count) {
    if (epilogue->bias) {
        sum += load_some(epilogue->bias + column, count);
    }
    if (epilogue->residual) {
        sum += load_some(epilogue->residual + offset, count);
    }
    return vec_clamp(sum, epilogue->low, epilogue->high);
}

// The coefficients start with the highest power's.
INLINE vec polynomial(vec x, const float *coefficients, size_t count) {
    vec sum = vec_set(coefficients[0]);
#pragma GCC unroll 8
    for (size_t i = 1; i < count; i++) {
        sum = vec_fma(sum, x, vec_set(coefficients[i]));
    }
    return sum;
}

// Adding this rounds a number to an integer, and leaves that as a biased exponent in the low bits.
#define EXPONENT_SHIFT (0x1.8p23F + 127)

// e^(x - n ln 2), for the integer n that is nearest to x / ln 2.
INLINE vec exp_fraction(vec x, vec n) {
    // e^r, for |r| up to ln(2) / 2.
    static const float near_zero[] = {
        1.390129488e-3F, 8.363150338e-3F, 4.166685342e-2F, 1.666657726e-1F, 4.999999955e-1F, 1, 1};
    // ln 2 in two parts, the first short enough that its product with n is exact.
    const vec rough = vec_fma(n, vec_set(-0x1.62e4p-1F), x);
    return polynomial(vec_fma(n, vec_set((float)(0x1.62e4p-1 - TAP_LN2)), rough), near_zero, 7);
}

INLINE vec vec_exp(vec x) {
    x = vec_clamp(x, -104, 89);
    const vec n = vec_round(x * (float)TAP_LOG2E);
    // Scaling in two steps reaches both infinity and the subnormals.
    const vec half = vec_round(n * 0.5F);
    return exp_fraction(x, n) * vec_bits_to_exponent(half + EXPONENT_SHIFT) *
           vec_bits_to_exponent(n - half + EXPONENT_SHIFT);
}

// For x up to 0. Gives 0 rather than a subnormal, which would slow down whatever reads it.
INLINE vec vec_exp_negative(vec x) {
    const vec lowest = vec_set(-87);
    const vec bounded = vec_at_least(x, -87);
    const vec shifted = vec_fma(bounded, vec_set((float)TAP_LOG2E), vec_set(EXPONENT_SHIFT));
    return vec_zero_if_less(
        x, lowest, exp_fraction(bounded, shifted - EXPONENT_SHIFT) * vec_bits_to_exponent(shifted));
}

INLINE vec vec_sigmoid(vec x) {
    const vec e = vec_exp_negative(-vec_abs(x));
    return vec_if_less(x, vec_set(0), e, vec_set(1)) / (e + 1.0F);
}

INLINE vec vec_tanh(vec x) {
    // tanh(x) / x as a polynomial in x^2, for |x| up to 0.5.
    static const float near_zero[] = {1.713481949e-2F, -5.298599405e-2F, 1.332477824e-1F,
                                      -3.333306935e-1F, 9.999999869e-1F};
    const vec e = vec_exp_negative(vec_abs(x) * -2.0F);
    const vec far = vec_copy_sign((1.0F - e) / (1.0F + e), x);
    return vec_if_less(vec_abs(x), vec_set(0.5F), x * polynomial(x * x, near_zero, 5), far);
}

// For x of at least 0.
INLINE vec vec_erfc(vec x) {
    // erfc(x) e^(x^2) / t as a polynomial in t = 1 / (1 + 0.4 x), for x up to 10.
    static const float scaled[] = {5.121723838e-2F,  -2.920443279e-1F, 4.944322219e-1F,
                                   -1.840203494e-1F, 2.983221916e-1F,  1.769622641e-1F,
                                   2.296703865e-1F,  2.254599477e-1F};
    const vec t = 1.0F / vec_fma(x, vec_set(0.4F), vec_set(1));
    return polynomial(t, scaled, 8) * t * vec_exp_negative(-x * x);
}

INLINE vec vec_erf(vec x) {
    // erf(x) / x as a polynomial in x^2, for |x| up to 0.5.
    static const float near_zero[] = {-2.438914422e-2F, 1.124562401e-1F, -3.761073366e-1F,
                                      1.128379017F};
    const vec far = vec_copy_sign(1.0F - vec_erfc(vec_abs(x)), x);
    return vec_if_less(vec_abs(x), vec_set(0.5F), x * polynomial(x * x, near_zero, 4), far);
}

INLINE vec vec_gelu(vec x) {
    const vec tail = vec_erfc(vec_abs(x) * (float)TAP_SQRT1_2) * 0.5F;
    return x * vec_if_less(x, vec_set(0), tail, 1.0F - tail);
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
INLINE vec vec_gelu_tanh(vec x) {
    const float scale = (float)(TAP_2_SQRTPI * TAP_SQRT2);
    return x * vec_sigmoid(x * vec_fma(x * x, vec_set(0.044715F * scale), vec_set(scale)));
}

#endif
