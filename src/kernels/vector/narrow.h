// Kernels between FP32 and the narrower forms in which tensors and weights are kept.

#ifndef TAP_KERNELS_VECTOR_NARROW_H
#define TAP_KERNELS_VECTOR_NARROW_H

#include <string.h>

#include "kernels/vector/gemm.h"

static void widen_halves(const uint16_t *x, float *y, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store(y + i, vec_load_halves(x + i));
    }
    if (i < count) {
        uint16_t tail[LANES] = {0};
        memcpy(tail, x + i, (count - i) * sizeof *x);
        vec_store_few(y + i, vec_load_halves(tail), count - i);
    }
}

INLINE vec saturate_half(vec x) {
    return vec_if_less(vec_abs(x), vec_set(INFINITY), vec_clamp(x, -65504, 65504), x);
}

static void narrow_to_halves(const float *x, uint16_t *y, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store_halves(y + i, saturate_half(vec_load(x + i)));
    }
    if (i < count) {
        uint16_t tail[LANES];
        vec_store_halves(tail, saturate_half(vec_load_few(x + i, count - i, 0)));
        memcpy(y + i, tail, (count - i) * sizeof *y);
    }
}

static void expand_int8(const int8_t *steps, const float *scales, float *y, size_t lines) {
    for (size_t i = 0; i < lines * GEMM_COLUMNS; i += GEMM_COLUMNS) {
        EACH_VECTOR (v) {
            const size_t at = i + v * LANES;
            vec_store(y + at, vec_load_int8(steps + at) * vec_load(scales + v * LANES));
        }
    }
}

static void expand_int4(const int8_t *steps, const float *scales, float *y, size_t lines) {
    for (size_t line = 0; line < lines; line += 2, steps += GEMM_COLUMNS) {
        EACH_VECTOR (v) {
            const vec scale = vec_load(scales + v * LANES);
            float *even = y + line * GEMM_COLUMNS + v * LANES;
            vec_store(even, vec_load_low_int4(steps + v * LANES) * scale);
            if (line + 1 < lines) {
                vec_store(even + GEMM_COLUMNS, vec_load_high_int4(steps + v * LANES) * scale);
            }
        }
    }
}

#endif
