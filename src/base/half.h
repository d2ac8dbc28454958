// The two 16-bit float formats. Narrowing rounds once, to nearest even, and overflows to infinity.

#ifndef TAP_BASE_HALF_H
#define TAP_BASE_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define TAP_LARGEST_HALF 65504.0
#define TAP_SMALLEST_NORMAL_HALF 0x1p-14

static inline float tap_float_from_bits(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float tap_half_to_float(uint16_t half) {
    const uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    const uint32_t magnitude = half & 0x7FFF;
    if (magnitude >= 0x7C00) {
        return tap_float_from_bits(sign | 0x7F800000 | magnitude << 13);
    }
    if (magnitude < 0x0400) {
        return (sign ? -0x1p-24F : 0x1p-24F) * (float)magnitude;
    }
    return tap_float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

static inline float tap_bfloat_to_float(uint16_t bfloat) {
    return tap_float_from_bits((uint32_t)bfloat << 16);
}

// Narrows to a sign bit, 15 - `fraction_bits` bits of exponent, and the fraction.
static inline uint16_t tap_narrow_float(double value, int fraction_bits) {
    const int bias = (1 << (14 - fraction_bits)) - 1;
    const uint64_t infinity = (uint64_t)(2 * bias + 1) << fraction_bits;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    const uint64_t sign = bits >> 48 & 0x8000;
    if (isnan(value)) {
        return (uint16_t)(sign | infinity | (uint64_t)1 << (fraction_bits - 1));
    }
    const int exponent = (int)(bits >> 52 & 0x7FF) - 1023 + bias;
    const int shift = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (shift > 53) {
        return (uint16_t)sign;
    }
    const uint64_t significand = (bits & 0xFFFFFFFFFFFFF) | (uint64_t)1 << 52;
    const uint64_t just_under_half = ((uint64_t)1 << (shift - 1)) - 1;
    const uint64_t rounded = (significand + just_under_half + (significand >> shift & 1)) >> shift;
    // The significand's leading one, and any carry from rounding, land in the exponent.
    const uint64_t result =
        ((uint64_t)(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + rounded;
    return (uint16_t)(sign | (result < infinity ? result : infinity));
}

static inline uint16_t tap_half_from_real(double value) {
    return tap_narrow_float(value, 10);
}

static inline uint16_t tap_bfloat_from_real(double value) {
    return tap_narrow_float(value, 7);
}

#endif
