// Small integer helpers.

#ifndef TAP_BASE_NUMBERS_H
#define TAP_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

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
