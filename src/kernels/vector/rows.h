// Kernels that normalise one row.

#ifndef TAP_KERNELS_VECTOR_ROWS_H
#define TAP_KERNELS_VECTOR_ROWS_H

#include "kernels/vector/maths.h"

INLINE vec load_filled(const float *x, size_t count, float filler) {
    return count >= LANES ? vec_load(x) : vec_load_few(x, count, filler);
}

static void softmax(const float *x, float *y, size_t count) {
    vec largest = vec_set(-INFINITY);
    for (size_t i = 0; i < count; i += LANES) {
        largest = vec_max(load_filled(x + i, count - i, -INFINITY), largest);
    }
    const float shift = vec_max_lanes(largest);
    vec total = vec_set(0);
    for (size_t i = 0; i < count; i += LANES) {
        const vec power = vec_exp_negative(load_filled(x + i, count - i, -INFINITY) - shift);
        store_some(y + i, power, count - i);
        total += power;
    }
    const float inverse = 1 / vec_sum_lanes(total);
    for (size_t i = 0; i < count; i += LANES) {
        store_some(y + i, load_some(y + i, count - i) * inverse, count - i);
    }
}

// The variance is taken about the mean, so a large offset costs no accuracy.
static void layer_norm(const float *x, const float *scale, const float *bias, float epsilon,
                       float *y, size_t count) {
    vec total = vec_set(0);
    for (size_t i = 0; i < count; i += LANES) {
        total += load_some(x + i, count - i);
    }
    const float mean = vec_sum_lanes(total) / (float)count;
    vec squares = vec_set(0);
    for (size_t i = 0; i < count; i += LANES) {
        const vec centred = load_filled(x + i, count - i, mean) - mean;
        squares = vec_fma(centred, centred, squares);
    }
    const float inverse = 1 / sqrtf(vec_sum_lanes(squares) / (float)count + epsilon);
    for (size_t i = 0; i < count; i += LANES) {
        const vec unit = (load_some(x + i, count - i) - mean) * inverse;
        const vec gain = scale ? load_some(scale + i, count - i) : vec_set(1);
        const vec shift = bias ? load_some(bias + i, count - i) : vec_set(0);
        store_some(y + i, vec_fma(unit, gain, shift), count - i);
    }
}

#endif
