// Kernels between FP32 and integer codes.

#ifndef TAP_KERNELS_VECTOR_QUANTIZE_H
#define TAP_KERNELS_VECTOR_QUANTIZE_H

#include <string.h>

#include "kernels/vector/integer.h"

// Stores LANES codes. The zero point is added after rounding, so that it cannot move a tie.
INLINE void encode_vector(vec x, void *y, const tap_quant_params *quant, tap_dtype dtype,
                          bool multiplies) {
    const vec steps = vec_steps(x, quant->scale, quant->low - quant->zero_point,
                                quant->high - quant->zero_point, multiplies);
    const ivec codes = vec_to_ints(steps) + (int32_t)quant->zero_point;
    if (dtype == TAP_INT16) {
        ivec_store_int16(y, codes);
    } else {
        ivec_store_int8(y, dtype == TAP_UINT8 ? (codes ^ 0x80) - 0x80 : codes);
    }
}

INLINE void encode_as(tap_dtype dtype, const float *x, char *y, size_t count,
                      tap_quant_params quant) {
    const size_t size = dtype == TAP_INT16 ? 2 : 1;
    size_t i = 0;
    for (; has_safe_inverse(quant.scale) && i + LANES <= count; i += LANES) {
        encode_vector(vec_load(x + i), y + i * size, &quant, dtype, true);
    }
    for (; i + LANES <= count; i += LANES) {
        encode_vector(vec_load(x + i), y + i * size, &quant, dtype, false);
    }
    if (i < count) {
        int16_t rest[LANES];
        encode_vector(vec_load_few(x + i, count - i, 0), rest, &quant, dtype, false);
        memcpy(y + i * size, rest, (count - i) * size);
    }
}

static void encode(const float *x, void *y, size_t count, const tap_quant_params *quant) {
    if (quant->dtype == TAP_INT16) {
        encode_as(TAP_INT16, x, y, count, *quant);
    } else if (quant->dtype == TAP_UINT8) {
        encode_as(TAP_UINT8, x, y, count, *quant);
    } else {
        encode_as(TAP_INT8, x, y, count, *quant);
    }
}

INLINE vec decode_vector(const void *x, const tap_quant_params *quant) {
    const ivec codes = ivec_load_int8(x) & (quant->dtype == TAP_UINT8 ? 0xFF : -1);
    return (vec_from_ints(codes) - quant->zero_point) * quant->scale;
}

static void decode(const void *x, float *y, size_t count, const tap_quant_params *quant) {
    const tap_quant_params own = *quant;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec_store(y + i, decode_vector((const char *)x + i, &own));
    }
    if (i < count) {
        char rest[LANES] = {0};
        memcpy(rest, (const char *)x + i, count - i);
        vec_store_few(y + i, decode_vector(rest, &own), count - i);
    }
}

static void encode_block(const float *x, tap_block *y) {
    enum { VECTORS = TAP_BLOCK_DEPTH / LANES };
    vec largest = vec_set(0);
    vec poison = vec_set(0);
    UNROLLED (v, VECTORS) {
        largest = vec_max(vec_abs(vec_load(x + v * LANES)), largest);
        poison = vec_fma(vec_load(x + v * LANES), vec_set(0), poison);
    }
    const float scale = vec_max_lanes(largest) / INT8_MAX;
    const float divisor = scale > 0 ? scale : 1;
    ivec sum = {0};
    UNROLLED (v, VECTORS) {
        const vec steps = vec_load(x + v * LANES) / divisor;
        const ivec codes = vec_to_ints(vec_clamp_nan_low(steps, -INT8_MAX, INT8_MAX));
        ivec_store_int8(y->codes + v * LANES, codes);
        sum += codes;
    }
    y->scale = scale + vec_sum_lanes(poison);
    y->sum = vec_sum_lanes(vec_from_ints(sum));
    y->nibble_start = TAP_DOT_BASE_BITS - 8 * (int32_t)y->sum;
    y->byte_start = TAP_DOT_BASE_BITS - 128 * (int32_t)y->sum;
}

static void encode_blocks(const float *x, tap_block *y, size_t count) {
    for (; count >= TAP_BLOCK_DEPTH; count -= TAP_BLOCK_DEPTH, x += TAP_BLOCK_DEPTH) {
        encode_block(x, y++);
    }
    if (count) {
        float rest[TAP_BLOCK_DEPTH] = {0};
        memcpy(rest, x, count * sizeof *x);
        encode_block(rest, y);
    }
}

// Expands one vector of columns. A 32-bit word holds 4 or 8 lines of one column.
INLINE void expand_vector(size_t bits, const char *block, bool has_zero_points, vec minimums,
                          size_t v, float *y, size_t lines) {
    const size_t word_lines = 32 / bits;
    const char *words = block + tap_block_header_bytes(NR, has_zero_points);
    const vec scales = block_scales(block, v);
    const int32_t mask = bits == 4 ? 0xF : 0xFF;
    // Signed bytes are read as unsigned ones that are 128 greater.
    const int32_t flip = bits == 8 ? ~0x7F7F7F7F : 0;
    const vec zeros = block_zero_points(block, v, bits, has_zero_points) + (flip ? 128.0F : 0.0F);
    for (size_t first = 0; first < lines; first += word_lines) {
        const size_t word = first / word_lines * NR + v * LANES;
        const ivec packed = ivec_load(words + word * sizeof(int32_t)) ^ flip;
        UNROLLED (i, word_lines) {
            const int shift = (int)(i % TAP_BLOCK_GROUP * 8 + i / TAP_BLOCK_GROUP * 4);
            const vec codes = vec_from_ints((packed >> shift) & mask);
            if (first + i < lines) {
                vec_store(y + (first + i) * NR + v * LANES,
                          vec_fma(codes - zeros, scales, minimums));
            }
        }
    }
}

INLINE void expand_blocks(size_t bits, const char *block, bool has_zero_points,
                          const float *minimums, float *y, size_t lines) {
    for (size_t first = 0; first < lines; first += TAP_BLOCK_DEPTH) {
        for (size_t v = 0; v < NR_VECTORS; v++) {
            const size_t at = first / TAP_BLOCK_DEPTH * NR + v * LANES;
            const vec least = minimums ? vec_load(minimums + at) : vec_set(-0.0F);
            // A whole block needs no check on each line.
            if (lines - first >= TAP_BLOCK_DEPTH) {
                expand_vector(bits, block, has_zero_points, least, v, y + first * NR,
                              TAP_BLOCK_DEPTH);
            } else {
                expand_vector(bits, block, has_zero_points, least, v, y + first * NR,
                              lines - first);
            }
        }
        block += tap_block_bytes(NR, bits, has_zero_points);
    }
}

static void expand_blocks4(const void *panel, bool has_zero_points, const float *minimums, float *y,
                           size_t lines) {
    expand_blocks(4, panel, has_zero_points, minimums, y, lines);
}

static void expand_blocks8(const void *panel, bool has_zero_points, const float *minimums, float *y,
                           size_t lines) {
    expand_blocks(8, panel, has_zero_points, minimums, y, lines);
}

#endif
