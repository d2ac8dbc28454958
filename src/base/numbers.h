// Small integer helpers, and the constants that ISO C's math.h lacks.

#ifndef TAP_BASE_NUMBERS_H
#define TAP_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define TAP_PI 3.14159265358979323846
#define TAP_LN2 0.69314718055994530942
#define TAP_LOG2E 1.44269504088896340736
#define TAP_SQRT2 1.41421356237309504880
#define TAP_SQRT1_2 0.70710678118654752440
#define TAP_GOLDEN_SECTION 0.61803398874989484820
#define TAP_2_SQRTPI 1.12837916709551257390

#define TAP_COUNT_OF(array) (sizeof(array) / sizeof *(array))

static inline size_t tap_min_size(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t tap_max_size(size_t a, size_t b) {
    return a > b ? a : b;
}

static inline int64_t tap_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tap_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t tap_clamp(int64_t x, int64_t low, int64_t high) {
    return tap_min(tap_max(x, low), high);
}

static inline size_t tap_divide_up(size_t n, size_t divisor) {
    return (n + divisor - 1) / divisor;
}

static inline size_t tap_round_up(size_t n, size_t multiple) {
    return tap_divide_up(n, multiple) * multiple;
}

#endif
