// Kernels between FP32 and FP16.

#ifndef TAP_KERNELS_VECTOR_F16_H
#define TAP_KERNELS_VECTOR_F16_H

#include <string.h>

#include "kernels/vector/maths.h"

static void widen_f16(const uint16_t *x, float *y, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store(y + i, vec_load_f16(x + i));
    }
    if (i < count) {
        uint16_t tail[LANES] = {0};
        memcpy(tail, x + i, (count - i) * sizeof *x);
        vec_store_few(y + i, vec_load_f16(tail), count - i);
    }
}

INLINE vec saturate_half(vec x) {
    return vec_if_less(vec_abs(x), vec_set(INFINITY), vec_clamp(x, -65504, 65504), x);
}

static void narrow_to_f16(const float *x, uint16_t *y, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store_f16(y + i, saturate_half(vec_load(x + i)));
    }
    if (i < count) {
        uint16_t tail[LANES];
        vec_store_f16(tail, saturate_half(vec_load_few(x + i, count - i, 0)));
        memcpy(y + i, tail, (count - i) * sizeof *y);
    }
}

#endif
