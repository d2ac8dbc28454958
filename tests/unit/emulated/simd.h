// The vector vocabulary of kernels/scalar/simd.h in plain C, for any LANES, which the includer
// defines. With it, a machine tests the kernels of instruction sets that it lacks.

#ifndef TAP_TESTS_EMULATED_SIMD_H
#define TAP_TESTS_EMULATED_SIMD_H

#include <math.h>
#include <string.h>

#include "base/half.h"

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t ivec __attribute__((vector_size(4 * LANES)));

#define EACH_LANE for (size_t i = 0; i < LANES; i++)

static vec vec_set(float x) {
    vec result;
    EACH_LANE {
        result[i] = x;
    }
    return result;
}

static vec vec_load(const float *x) {
    vec result;
    memcpy(&result, x, sizeof result);
    return result;
}

static ivec ivec_load(const void *x) {
    ivec result;
    memcpy(&result, x, sizeof result);
    return result;
}

static vec vec_set_one_of_four(const float *x, size_t i) {
    return vec_set(x[i]);
}

static void vec_store(float *y, vec x) {
    memcpy(y, &x, sizeof x);
}

static vec vec_load_few(const float *x, size_t count, float filler) {
    vec result = vec_set(filler);
    memcpy(&result, x, count * sizeof *x);
    return result;
}

static void vec_store_few(float *y, vec x, size_t count) {
    memcpy(y, &x, count * sizeof *y);
}

static vec vec_load_f16(const uint16_t *x) {
    vec result;
    EACH_LANE {
        result[i] = tap_half_to_float(x[i]);
    }
    return result;
}

static vec vec_load_bf16(const uint16_t *x) {
    vec result;
    EACH_LANE {
        result[i] = tap_bfloat_to_float(x[i]);
    }
    return result;
}

static void vec_store_f16(uint16_t *y, vec x) {
    EACH_LANE {
        y[i] = tap_half_from_real(x[i]);
    }
}

static ivec ivec_load_int8(const void *x) {
    ivec result;
    EACH_LANE {
        result[i] = (((const uint8_t *)x)[i] ^ 0x80) - 0x80;
    }
    return result;
}

static ivec ivec_look_up(const void *table, ivec bytes) {
    for (uint8_t *each = (uint8_t *)&bytes; each < (uint8_t *)(&bytes + 1); each++) {
        *each = ((const uint8_t *)table)[*each];
    }
    return bytes;
}

static void ivec_store_int16(void *y, ivec x) {
    EACH_LANE {
        memcpy((char *)y + 2 * i, &(int16_t){(int16_t)x[i]}, 2);
    }
}

static void ivec_store_int8(void *y, ivec x) {
    EACH_LANE {
        ((int8_t *)y)[i] = (int8_t)x[i];
    }
}

static vec vec_from_ints(ivec x) {
    vec result;
    EACH_LANE {
        result[i] = (float)x[i];
    }
    return result;
}

static ivec vec_to_ints(vec x) {
    ivec result;
    EACH_LANE {
        result[i] = (int32_t)lrintf(x[i]);
    }
    return result;
}

static vec vec_fma(vec a, vec b, vec c) {
    vec result;
    EACH_LANE {
        result[i] = fmaf(a[i], b[i], c[i]);
    }
    return result;
}

static vec vec_accumulate(vec sum, vec a, vec b) {
    vec result;
    EACH_LANE {
        result[i] = fmaf(a[i], b[i], sum[i]);
    }
    return result;
}

static vec vec_max(vec a, vec b) {
    vec result;
    EACH_LANE {
        result[i] = a[i] > b[i] ? a[i] : b[i];
    }
    return result;
}

static vec vec_min(vec a, vec b) {
    vec result;
    EACH_LANE {
        result[i] = a[i] < b[i] ? a[i] : b[i];
    }
    return result;
}

static vec vec_at_least(vec x, float bound) {
    vec result;
    EACH_LANE {
        result[i] = bound > x[i] ? bound : x[i];
    }
    return result;
}

static vec vec_at_most(vec x, float bound) {
    vec result;
    EACH_LANE {
        result[i] = bound < x[i] ? bound : x[i];
    }
    return result;
}

static vec vec_if_less(vec a, vec b, vec yes, vec no) {
    vec result;
    EACH_LANE {
        result[i] = a[i] < b[i] ? yes[i] : no[i];
    }
    return result;
}

static vec vec_zero_if_less(vec a, vec b, vec otherwise) {
    vec result;
    EACH_LANE {
        result[i] = a[i] < b[i] ? 0 : otherwise[i];
    }
    return result;
}

static vec vec_keep_nan(vec x, vec otherwise) {
    vec result;
    EACH_LANE {
        result[i] = isnan(x[i]) ? x[i] : otherwise[i];
    }
    return result;
}

static vec vec_abs(vec x) {
    vec result;
    EACH_LANE {
        result[i] = fabsf(x[i]);
    }
    return result;
}

static vec vec_copy_sign(vec magnitude, vec sign) {
    vec result;
    EACH_LANE {
        result[i] = copysignf(magnitude[i], sign[i]);
    }
    return result;
}

static vec vec_sqrt(vec x) {
    vec result;
    EACH_LANE {
        result[i] = sqrtf(x[i]);
    }
    return result;
}

static vec vec_round(vec x) {
    vec result;
    EACH_LANE {
        result[i] = rintf(x[i]);
    }
    return result;
}

static vec vec_bits_to_exponent(vec x) {
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    return (vec)((bits)x << 23);
}

// In halves, as the instructions add.
static float vec_sum_lanes(vec x) {
    for (size_t half = LANES / 2; half; half /= 2) {
        for (size_t i = 0; i < half; i++) {
            x[i] += x[half + i];
        }
    }
    return x[0];
}

static float vec_max_lanes(vec x) {
    float most = x[0];
    EACH_LANE {
        most = fmaxf(most, x[i]);
    }
    return most;
}

static void vec_transpose(vec rows[LANES]) {
    vec before[LANES];
    memcpy(before, rows, sizeof before);
    for (size_t row = 0; row < LANES; row++) {
        EACH_LANE {
            rows[row][i] = before[i][row];
        }
    }
}

static ivec add_byte_dots(ivec sums, ivec unsigned_bytes, ivec signed_bytes) {
    for (size_t i = 0; i < sizeof sums; i++) {
        sums[i / 4] += ((const uint8_t *)&unsigned_bytes)[i] * ((const int8_t *)&signed_bytes)[i];
    }
    return sums;
}

#endif
