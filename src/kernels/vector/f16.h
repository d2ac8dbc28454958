// Kernels between FP32 and the narrower forms of a cache or a weight.

#ifndef TAP_KERNELS_VECTOR_F16_H
#define TAP_KERNELS_VECTOR_F16_H

#include <string.h>

#include "base/half.h"
#include "kernels/gemm.h"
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

static void widen_bf16(const uint16_t *x, float *y, size_t count) {
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store(y + i, vec_load_bf16(x + i));
    }
    for (; i < count; i++) {
        y[i] = tap_bfloat_to_float(x[i]);
    }
}

// A block is an FP16 scale and then its codes. Codes of 4 bits that share a byte are 16 apart.
static void widen_blocks(const uint8_t *x, size_t bits, float *y, size_t count) {
    enum { HALF = TAP_BLOCK_DEPTH / 2 };
    for (; count; count--, y += TAP_BLOCK_DEPTH) {
        uint16_t half = 0;
        memcpy(&half, x, sizeof half);
        const float scale = tap_half_to_float(half);
        const uint8_t *codes = x + sizeof half;
        UNROLLED (v, HALF / LANES) {
            const ivec bytes = ivec_load_int8(codes + v * LANES);
            const ivec low = bits == 8 ? bytes : (bytes & 15) - 8;
            const ivec high =
                bits == 8 ? ivec_load_int8(codes + HALF + v * LANES) : (bytes >> 4 & 15) - 8;
            vec_store(y + v * LANES, vec_from_ints(low) * scale);
            vec_store(y + HALF + v * LANES, vec_from_ints(high) * scale);
        }
        x = codes + TAP_BLOCK_DEPTH * bits / 8;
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
